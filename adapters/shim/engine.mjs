// The `idlecompact serve` child: one reply for each request, in order, or none if it is down.

import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { log } from './log.mjs';
import { Words } from './words.mjs';

const PATIENCE_MS = 5_000; // the longest that the host waits for the child
const START_MS = 30_000; // for its first reply, which the host does not wait for beyond that
const FIRST_RESTART_MS = 1_000; // doubled after each failure
const LAST_RESTART_MS = 60_000; // a child that lives this long starts the doubling afresh
const EXIT_MS = 500;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** @returns {Installed | undefined} What `idlecompact install` wrote beside this file. */
export function installed() {
  try {
    return JSON.parse(readFileSync(new URL('engine.json', import.meta.url), 'utf8'));
  } catch {
    return undefined; // reported when the child is started
  }
}

/** The wire's time, in seconds. Unlike `Date.now`, it never steps back. */
export function now() {
  return (performance.timeOrigin + performance.now()) / 1000;
}

export class Engine extends Words {
  /** Whether requests are being answered. */
  up = false;
  /** @type {{text: string} | undefined} One object for a run of failures, so that it is told once. */
  outage;
  /** @type {Promise<unknown>} Settles once the first child has answered, failed or taken too long. */
  started;

  /** @type {import('node:child_process').ChildProcessWithoutNullStreams | undefined} */
  #child;
  /** @type {((reply?: Reply) => void)[]} */
  #waiting = [];
  /** @type {NodeJS.Timeout | undefined} The child's deadline, or the time to restart it. */
  #timer;
  #delay = FIRST_RESTART_MS;
  #upSince = 0;
  /** @type {string | undefined} */
  #hostLanguage;
  #options;

  /**
   * @param {object} options
   * @param {string} options.host Its name, as the user knows it.
   * @param {string[]} options.args Added to the installed command.
   * @param {() => void} options.changed Called when `up` changes.
   * @param {(problem: unknown) => void} [options.log] For a host whose screen standard error would spoil.
   */
  constructor(options) {
    super(installed()?.texts);
    this.#options = options;
    this.log = options.log ?? log;
    this.started = Promise.race([this.#start(), sleep(PATIENCE_MS, undefined, { ref: false })]);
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
    const timer = setTimeout(
      job,
      Math.min(Math.max(Math.ceil((at - now()) * 1000), 1), MAX_TIMER_MS),
    ).unref();
    return () => clearTimeout(timer);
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
    const child = this.#detach();
    if (!child) return;
    child.stdin.end();
    await Promise.race([new Promise((resolve) => child.once('exit', resolve)), sleep(EXIT_MS)]);
    child.kill('SIGKILL');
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
    const [program, ...args] = installed()?.command ?? [];
    if (!program) throw new Error('engine.json is missing or damaged');
    const child = spawn(program, [...args, ...this.#options.args], {
      detached: process.platform !== 'win32', // Ctrl-C is for the host; the child follows when its input ends
      windowsHide: true,
    });
    const fail = (/** @type {string} */ cause) => this.#child === child && this.#fail(cause);
    let lastWords = '';
    this.#child = child;
    child.on('error', (error) => {
      if (this.#child !== child) return;
      if (Object(error).code === 'ENOENT') this.#fail(program, 'missing');
      else this.#fail(error.message);
    });
    child.on('close', (code, signal) => fail(signal ?? (lastWords || `exit code ${code}`)));
    child.stdin.on('error', () => {}); // a broken pipe is followed by 'close'
    createInterface(child.stderr).on('line', (line) => {
      lastWords = line.trim().replace(/^idlecompact[\w ]*: /, '') || lastWords;
      if (line.trim()) this.log(line);
    });
    createInterface(child.stdout).on('line', (line) => {
      if (this.#child !== child) return;
      const reply = parse(line);
      if (!reply) return this.log(`not a reply: ${line.slice(0, 200)}`);
      this.#waiting.shift()?.(reply);
      this.#watch();
    });
  }

  /**
   * @param {Message} request
   * @returns {Promise<Reply | undefined>}
   */
  #write(request) {
    return new Promise((resolve) => {
      const stdin = this.#child?.stdin;
      if (stdin && !stdin.writableCorked) {
        stdin.cork(); // the requests of one tick go in one write
        process.nextTick(() => stdin.uncork());
      }
      stdin?.write(`${JSON.stringify({ ...request, at: now() })}\n`);
      if (this.#waiting.push(resolve) === 1) this.#watch();
    });
  }

  /** Give the child a new deadline, if it owes a reply. */
  #watch() {
    clearTimeout(this.#timer);
    const oldest = this.#waiting[0];
    if (!oldest) return;
    const limit = this.up ? PATIENCE_MS : START_MS;
    const check = () => this.#waiting[0] === oldest && this.#fail(`no answer in ${limit / 1000} s`);
    // If it was the host that stalled, the reply is in the pipe: read that first.
    this.#timer = setTimeout(() => setImmediate(check), limit);
  }

  /**
   * @param {string} cause
   * @param {'outage' | 'missing'} [sentence]
   */
  #fail(cause, sentence = 'outage') {
    if (this.up && performance.now() - this.#upSince > LAST_RESTART_MS) this.#delay = FIRST_RESTART_MS;
    this.#detach()?.kill('SIGKILL');
    if (this.#delay === FIRST_RESTART_MS) {
      this.outage = { text: this.sayOutage(this.#options.host, cause, sentence) };
      this.log(this.outage.text); // the host may have nowhere to show it
    }
    this.#timer = setTimeout(() => this.#start().catch(this.log), this.#delay).unref();
    this.#delay = Math.min(this.#delay * 2, LAST_RESTART_MS);
    this.#options.changed();
  }

  /** Let go of the child and of everyone who waits for it. */
  #detach() {
    const child = this.#child;
    this.#child = undefined;
    this.up = false;
    clearTimeout(this.#timer);
    for (const resolve of this.#waiting.splice(0)) resolve(undefined);
    return child;
  }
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
