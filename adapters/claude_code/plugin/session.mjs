// One Claude Code conversation on the wire.

import { Compaction, MARK } from './compaction.mjs';
import { Link } from './link.mjs';
import { Question } from './question.mjs';
import { Tasks } from './tasks.mjs';

const WATCH_MS = 1_000;

export class Session {
  tasks = new Tasks();

  #claude;
  #compaction;
  #running = false;
  /** @type {object | undefined} The one of `#watch` that still counts. */
  #timer;
  /** @type {Promise<unknown>} Readings take a moment to get, and must not overtake the events after them. */
  #posted = Promise.resolve();
  /** @type {Promise<{model: string, host_limit: number}> | undefined} Looked up once a turn. */
  #limits;

  /**
   * @param {Claude} claude
   * @param {Wire} engine
   * @param {string} id
   */
  constructor(claude, engine, id) {
    this.#claude = claude;
    this.#compaction = new Compaction(claude);
    this.engine = engine;
    /** @type {Question} */
    const question = new Question(claude, engine, () => this.command('now'));
    this.link = new Link(engine, id, {
      busy: () => this.#running,
      readings: () => this.#readings(),
      show: (text, action) => {
        if (action?.type !== 'report' || action.kind !== 'compacted') claude.log(text); // it shows that itself
      },
      ask: (ask, signal) => question.ask(ask, signal),
      compact: ({ note }, signal) => this.#compaction.start(note, signal),
    });
  }

  async turnStarted() {
    this.#limits = undefined;
    this.#inOrder(() => {
      this.#running = true;
      this.#watch();
      return this.link.post({ type: 'turn_started' });
    });
    await this.deliverNotice();
  }

  /** It joins the request that follows anyway. */
  async deliverNotice() {
    const { notice } = this.link;
    this.link.notice = undefined;
    if (notice) await this.#claude.append(notice).catch(this.engine.log);
  }

  /** @param {boolean} stopped */
  turnEnded(stopped) {
    this.#inOrder(async () => {
      this.#timer = undefined;
      await this.engine.started;
      const ended = this.link.post(...(await this.#readings()), { type: 'turn_ended', stopped });
      this.#running = false;
      await ended;
    });
  }

  close() {
    this.#timer = undefined;
    void this.link.close();
  }

  /** @param {string} text */
  async command(text) {
    await this.#posted;
    return this.link.command(text);
  }

  /**
   * Claude Code's own trigger is never put off: its hook cannot tell that from the recovery after a refusal.
   * @param {CompactEvent} event
   * @param {(event: CompactEvent) => Promise<CompactResult>} next
   */
  async compacting(event, next) {
    if (event.instructions === MARK) {
      await this.#posted; // the turn that got ahead of it may have just ended
      return this.#compaction.run(event, next, this.engine.say('halted'));
    }
    // The engine tells the size after it from a stale one by its being smaller than this one.
    this.#inOrder(async () => this.#running && this.link.post(...(await this.#readings())));
    const result = await next(event);
    if (result.skip === undefined) this.#inOrder(() => this.link.compactedElsewhere());
    return result;
  }

  /** No hook waits for the engine, so a step is not slowed. @param {() => Promise<unknown>} job */
  #inOrder(job) {
    this.#posted = this.#posted.then(job).catch(this.engine.log);
  }

  /** Report the size while a turn runs, whenever it has changed. @param {number} [last] */
  #watch(last) {
    const timer = this.#claude.after(WATCH_MS, () =>
      this.#inOrder(async () => {
        if (this.#timer !== timer) return;
        const { tokens } = (await this.#claude.usage()).context;
        this.#watch(tokens);
        if (tokens !== last) await this.link.post(...(await this.#readings()));
      }),
    );
    this.#timer = timer;
  }

  /** @returns {Promise<Message[]>} */
  async #readings() {
    this.#limits ??= this.#lookUpLimits();
    const [{ context }, limits] = await Promise.all([this.#claude.usage(), this.#limits]);
    return [
      this.tasks.event(),
      { type: 'usage', tokens: context.tokens ?? 0, window: context.window, ...limits },
    ];
  }

  /** Claude Code compacts at the size that it reports, or later, so that size is a safe limit. */
  async #lookUpLimits() {
    const [model, usage] = await Promise.all([
      this.#claude.model(),
      this.#claude.usage({ breakdown: 'summary' }),
    ]);
    return { model, host_limit: usage.context.breakdown?.autoCompactThreshold ?? 0 };
  }
}
