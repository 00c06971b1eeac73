// The question, in Claude Code's own dialog. A dialog cannot be withdrawn, so its answer always counts.

export class Question {
  #claude;
  #engine;
  #request;
  /** @type {Promise<Answer> | undefined} One that is still open serves the next question as well. */
  #dialog;
  /** @type {AbortSignal | undefined} */
  #latest;

  /**
   * @param {Claude} claude
   * @param {Wire} engine
   * @param {() => unknown} request Asks for a compaction, on a yes to a question that was withdrawn.
   */
  constructor(claude, engine, request) {
    this.#claude = claude;
    this.#engine = engine;
    this.#request = request;
  }

  /**
   * @param {Ask} question
   * @param {AbortSignal} signal
   */
  ask(question, signal) {
    this.#latest = signal;
    this.#dialog ??= this.#show(question);
    return this.#dialog;
  }

  /**
   * @param {Ask} question
   * @returns {Promise<Answer>}
   */
  async #show({ header, text, detail, yes_label, later_label }) {
    const options = [yes_label, later_label];
    const answer = await this.#claude.ask(`${detail} ${text}`.trim(), { header, options }).catch(() => '');
    if (answer === yes_label && this.#latest?.aborted) await this.#request();
    this.#dialog = undefined;
    if (answer === yes_label) return 'yes';
    if (answer && answer !== later_label) this.#claude.log(this.#engine.say('typed', { text: answer }));
    return answer || this.#claude.interactive ? 'later' : 'nobody';
  }
}
