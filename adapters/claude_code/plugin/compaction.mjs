// Our compactions. Each is Claude Code's own /compact, which waits in its queue behind any prompt.

import { short } from './link.mjs';

export const MARK = 'by idlecompact'; // the argument that tells our /compact from the user's

export class Compaction {
  #claude;
  /** @type {symbol | undefined} Our /compact in the queue. If a turn gets ahead, it serves the next wish. */
  #queued;
  /** @type {{note?: string, signal: AbortSignal, end(outcome: Outcome): void} | undefined} */
  #wish;

  /** @param {Claude} claude */
  constructor(claude) {
    this.#claude = claude;
  }

  /**
   * @param {string | undefined} note
   * @param {AbortSignal} signal
   * @returns {Promise<Outcome>}
   */
  start(note, signal) {
    return new Promise((end) => {
      const wish = { note, signal, end };
      this.#wish = wish;
      signal.addEventListener(
        'abort',
        () => this.#wish === wish && this.#take()?.end({ outcome: 'cancelled' }),
      );
      if (!this.#queued) this.#queue();
    });
  }

  /**
   * Our /compact has reached the head of the queue.
   * @param {CompactEvent} event
   * @param {(event: CompactEvent) => Promise<CompactResult>} next
   * @param {string} stopped Why it is skipped, if it is no longer wanted.
   * @returns {Promise<CompactResult>}
   */
  async run(event, next, stopped) {
    this.#queued = undefined;
    const wish = this.#take();
    if (!wish) return { skip: stopped };
    /** @type {Promise<CompactResult>} No plugin can stop the request, but this discards it and frees the queue. */
    const aborted = new Promise((resolve) =>
      wish.signal.addEventListener('abort', () => resolve({ skip: stopped })),
    );
    try {
      const result = await Promise.race([next({ ...event, instructions: wish.note }), aborted]);
      wish.end({ outcome: result.skip === undefined ? 'compacted' : 'cancelled' });
      return result;
    } catch (error) {
      const detail = short(Object(error).message);
      wish.end(
        /was aborted|canceled/.test(detail) ? { outcome: 'cancelled' } : { outcome: 'failed', detail },
      );
      throw error;
    }
  }

  #queue() {
    const command = Symbol();
    this.#queued = command;
    // It is refused from inside a hook that a turn waits for, and after a Stop until the user's next input.
    this.#claude.after(0, async () => {
      const outcome = await this.#claude.compact(MARK).then(
        () => 'nothing',
        () => 'busy',
      );
      if (this.#queued !== command) return;
      this.#queued = undefined; // it never came as far as `run`
      this.#take()?.end({ outcome });
    });
  }

  #take() {
    const wish = this.#wish;
    this.#wish = undefined;
    return wish;
  }
}
