// The `idlecompact serve` child: one reply for each request, in order, or none if it is down.
// It uses nothing of Node's: the host's `Platform` starts the process and keeps the time.

const PATIENCE_MS = 5_000; // the longest that the host waits for the child
const START_MS = 30_000; // for its first reply, which the host does not wait for beyond that
const FIRST_RESTART_MS = 1_000; // doubled after each failure
const LAST_RESTART_MS = 60_000; // a child that lives this long starts the doubling afresh
const EXIT_MS = 500;
const MAX_TIMER_MS = 2 ** 31 - 1;
const ORIGIN_MS = Date.now() - performance.now();

/** The wire's time, in seconds. Unlike `Date.now`, it never steps back. */
export function now() {
  return (ORIGIN_MS + performance.now()) / 1000;
}

export class Supervisor {
  /** Whether requests are being answered. */
  up = false;
  /** @type {Language} */
  language = 'en';
  /** @type {{text: string} | undefined} One object for a run of failures, so that it is told once. */
  outage;
  /** @type {Promise<unknown>} Settles once the first child has answered, failed or taken too long. */
  started;

  /** @type {Child | undefined} */
  #child;
  /** @type {((reply?: Reply) => void)[]} */
  #waiting = [];
  #owedSince = 0;
  #unwritten = '';
  /** @type {(() => void) | undefined} Calls off the child's deadline, or its restart. */
  #cancel;
  #delay = FIRST_RESTART_MS;
  #upSince = 0;
  /** @type {string | undefined} */
  #hostLanguage;
  #platform;
  #options;

  /**
   * @param {Platform} platform
   * @param {EngineOptions} options
   */
  constructor(platform, options) {
    this.#platform = platform;
    this.#options = options;
    this.log = options.log ?? (() => {});
    this.started = Promise.race([this.#start(), this.#sleep(PATIENCE_MS)]);
  }

  /**
   * One of the few sentences that a plugin needs without its engine. They are written in Python.
   * @param {string} key
   * @param {Record<string, string>} [values]
   */
  say(key, values = {}) {
    const text = this.#platform.installed?.texts?.[this.language]?.[key];
    if (!text)
      return 'idlecompact cannot start: engine.json is missing or damaged. Run `idlecompact doctor`.';
    return text.replace(/\{(\w+)\}/g, (_, name) => values[name] ?? '');
  }

  /** @param {string} tag The host's language, such as `zh-CN`. It counts where the user has set none. */
  async setLanguage(tag) {
    this.#hostLanguage = tag;
    if (this.#child) await this.#greet();
  }

  /**
   * @param {number} at On the wire's clock.
   * @param {() => void} job
   * @returns {() => void} Calls it off.
   */
  schedule(at, job) {
    return this.#platform.after(Math.min(Math.max(Math.ceil((at - now()) * 1000), 1), MAX_TIMER_MS), job);
  }

  /**
   * @param {Message} request
   * @returns {Promise<Reply | undefined>} Never rejects.
   */
  send(request) {
    return this.up ? this.#write(request) : Promise.resolve(undefined);
  }

  /** End the child's input, on which it exits; kill it if it does not. */
  async stop() {
    this.#flush();
    const child = this.#detach();
    if (!child) return;
    await Promise.race([child.end(), this.#sleep(EXIT_MS)]);
    child.kill();
  }

  async #start() {
    try {
      this.#spawn();
    } catch (error) {
      await Promise.resolve(); // `changed` is not called from the constructor
      return this.#fail(error instanceof Error ? error.message : String(error));
    }
    if (!(await this.#greet())) return;
    this.up = true;
    this.#upSince = performance.now();
    this.#options.changed();
  }

  async #greet() {
    const reply = await this.#write({ type: 'host', language: this.#hostLanguage });
    this.language = reply?.language ?? this.language;
    return reply;
  }

  #spawn() {
    const command = this.#platform.installed?.command;
    if (!command?.[0]) throw new Error('engine.json is missing or damaged');
    let lastWords = '';
    const child = this.#platform.spawn([...command, ...this.#options.args], {
      stdout: lines((line) => {
        if (this.#child !== child) return;
        const reply = parse(line);
        if (!reply) return this.log(`not a reply: ${line.slice(0, 200)}`);
        this.#waiting.shift()?.(reply);
        this.#owedSince = performance.now();
      }),
      stderr: lines((line) => {
        lastWords = line.trim().replace(/^idlecompact[\w ]*: /, '') || lastWords;
        if (line.trim()) this.log(line);
      }),
      exited: (code, signal) =>
        this.#child === child && this.#fail(signal ?? (lastWords || `exit code ${code}`)),
      failed: (error) => {
        if (this.#child !== child) return;
        if (/ENOENT|not found/.test(String(error))) this.#fail(command[0], 'missing');
        else this.#fail(String(Object(error).message));
      },
    });
    this.#child = child;
  }

  /**
   * @param {Message} request
   * @returns {Promise<Reply | undefined>}
   */
  #write(request) {
    return new Promise((resolve) => {
      if (!this.#unwritten) void Promise.resolve().then(() => this.#flush()); // one write for a batch
      this.#unwritten += `${JSON.stringify({ ...request, at: now() })}\n`;
      if (this.#waiting.push(resolve) === 1) this.#owedSince = performance.now();
      this.#watch();
    });
  }

  #flush() {
    if (this.#unwritten) this.#child?.write(this.#unwritten);
    this.#unwritten = '';
  }

  /** Fail a child that owes a reply for too long. One timer serves many requests: a timer may be costly. */
  #watch() {
    if (this.#cancel || !this.#waiting.length) return;
    const limit = this.up ? PATIENCE_MS : START_MS;
    const left = this.#owedSince + limit - performance.now();
    if (left <= 0) return this.#fail(`no answer in ${limit / 1000} s`);
    this.#cancel = this.#platform.after(Math.min(Math.ceil(left), PATIENCE_MS), () => {
      this.#cancel = undefined;
      this.#watch();
    });
  }

  /**
   * @param {string} cause
   * @param {'outage' | 'missing'} [sentence]
   */
  #fail(cause, sentence = 'outage') {
    if (this.up && performance.now() - this.#upSince > LAST_RESTART_MS) this.#delay = FIRST_RESTART_MS;
    this.#detach()?.kill();
    if (this.#delay === FIRST_RESTART_MS) {
      const values = { host: this.#options.host, cause: cause.replace(/\p{Cc}/gu, ' ').slice(0, 500) };
      this.outage = { text: this.say(sentence, values) };
      this.log(this.outage.text); // the host may have nowhere to show it
    }
    this.#cancel = this.#platform.after(this.#delay, () => {
      this.#cancel = undefined;
      this.#start().catch(this.log);
    });
    this.#delay = Math.min(this.#delay * 2, LAST_RESTART_MS);
    this.#options.changed();
  }

  /** Let go of the child and of everyone who waits for it. */
  #detach() {
    const child = this.#child;
    this.#child = undefined;
    this.up = false;
    this.#unwritten = '';
    this.#cancel?.();
    for (const resolve of this.#waiting.splice(0)) resolve(undefined);
    return child;
  }

  /** @param {number} ms */
  #sleep(ms) {
    return new Promise((resolve) => this.#platform.after(ms, () => resolve(undefined)));
  }
}

/**
 * @param {(line: string) => void} each
 * @returns {(text: string) => void} Takes a stream's text in pieces of any size.
 */
function lines(each) {
  let rest = '';
  return (text) => {
    const whole = (rest + text).split('\n');
    rest = whole.pop() ?? '';
    for (const line of whole) each(line);
  };
}

/**
 * @param {string} line
 * @returns {Reply | undefined} Nothing for a stray line, such as one that a `sitecustomize` prints.
 */
function parse(line) {
  try {
    const reply = JSON.parse(line);
    return reply.state || reply.language || reply.error ? reply : undefined;
  } catch {
    return undefined;
  }
}
