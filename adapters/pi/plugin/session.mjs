// One pi session on the wire.

import { compact } from './compaction.mjs';
import { Engine } from './engine.mjs';
import { Link, tasks } from './link.mjs';

const RESERVE = 16_384; // pi's default for `compaction.reserveTokens`
const ENTER = '\r';

export class Session {
  #pi;
  #ctx;
  #tasks;
  /** Whether a turn has run. Until then the session is only being looked at. */
  #active = false;
  #running = false;
  /** Whether a prompt is on its way to starting a turn, during which pi still says that it is idle. */
  #prompting = false;
  /** Whether pi is waiting for our `agent_settled` hook. It holds prompts back meanwhile, in every mode. */
  #settling = false;
  #toldToWait = false;
  #replaying = false;

  /**
   * @param {Pi} pi
   * @param {PiContext} ctx
   * @param {() => string[]} openTasks
   */
  constructor(pi, ctx, openTasks) {
    this.#pi = pi;
    this.#ctx = ctx;
    this.#tasks = openTasks;
    this.engine = new Engine({
      host: 'pi',
      args: ['--host', 'pi'],
      changed: () => this.link.engineChanged(),
      log: ctx.mode === 'tui' ? () => {} : undefined,
    });
    const { sessionManager } = ctx;
    this.link = new Link(this.engine, sessionManager.getSessionFile() ?? sessionManager.getSessionId(), {
      parent: sessionManager.getHeader()?.parentSession,
      busy: () => this.#running,
      readings: () => this.#readings(),
      show: (text, action) => {
        if (action?.type === 'report' && action.kind === 'compacted') return; // pi shows that itself
        ctx.ui.notify(text, 'warning');
      },
      ask: async ({ text, detail, yes_label, later_label }, signal) => {
        const choice = await ctx.ui.select(`${text}\n${detail}`, [yes_label, later_label], { signal });
        return choice === yes_label ? 'yes' : 'later';
      },
      compact: (action, signal) => this.#compact(action, signal),
    });
  }

  turnStarted() {
    this.#active = this.#running = true;
    this.#prompting = this.#toldToWait = false;
    void this.link.post({ type: 'turn_started' });
  }

  /** Nothing waits for the reply, so a step is not slowed. */
  changed() {
    if (this.#active) void this.link.post(...this.#readings());
  }

  /** @param {boolean} stopped */
  async turnEnded(stopped) {
    this.#settling = true;
    await this.engine.started;
    const ended = this.link.post(...this.#readings(), { type: 'turn_ended', stopped });
    this.#running = this.#prompting = false;
    await ended;
    while (this.link.compaction) await this.link.compaction;
    this.#settling = false;
  }

  /** @param {PiInput} input */
  async prompted({ text, images = [], source }) {
    if (!this.#settling || source !== 'rpc') {
      this.#prompting = !this.#running;
      return undefined;
    }
    // Only RPC's `steer` and `follow_up` come this way. pi would queue them for a turn that has ended.
    const options = { deliverAs: 'followUp', expandPromptTemplates: true };
    this.#pi.sendUserMessage([{ type: 'text', text }, ...images], options);
    await this.link.post({ type: 'prompted' });
    return { action: 'handled' };
  }

  takeNotice() {
    const content = this.link.notice;
    this.link.notice = undefined;
    return content ? { customType: 'idlecompact', content, display: false } : undefined;
  }

  /** Whether pi's own trigger is to be put off. Just before a turn it is not: that is a break too. */
  async vetoes() {
    await this.engine.started;
    return this.#running && (await this.link.post(...this.#readings()))?.veto;
  }

  compacted() {
    if (!this.link.compaction) void this.link.compactedElsewhere();
  }

  async close() {
    await this.link.close();
    await this.engine.stop();
  }

  /** @returns {Message[]} */
  #readings() {
    const { model } = this.#ctx;
    const usage = this.#ctx.getContextUsage();
    const window = usage?.contextWindow ?? 0;
    const { compaction: settings = {} } = this.#pi.getSettings();
    const own = settings.modelOverrides?.[`${model?.provider}/${model?.id}`];
    const trigger = window - (own?.reserveTokens ?? settings.reserveTokens ?? RESERVE);
    // No `max_output`: pi lowers a request's output cap to the room that is left.
    const sizes = { window, host_limit: settings.enabled === false ? 0 : Math.max(trigger, 0) };
    return [tasks(this.#tasks()), { type: 'usage', tokens: usage?.tokens ?? 0, model: model?.id, ...sizes }];
  }

  /**
   * @param {Compact} action
   * @param {AbortSignal} signal
   * @returns {Promise<Outcome>}
   */
  async #compact({ note, reason }, signal) {
    const ctx = this.#ctx;
    // `ctx.compact` would abort a running turn.
    if (this.#prompting || !ctx.isIdle() || ctx.hasPendingMessages()) return { outcome: 'busy' };
    if (ctx.mode !== 'tui' && !this.#settling) {
      if (reason !== 'threshold' && !this.#toldToWait) ctx.ui.notify(this.engine.say('after_next_turn'));
      this.#toldToWait = true;
      return { outcome: 'busy' };
    }
    const unlisten = ctx.ui.onTerminalInput((key) => this.#typed(key));
    return compact(ctx, note, signal, this.engine.say('empty_summary')).finally(unlisten);
  }

  /**
   * The terminal queues a prompt during a compaction and tells no hook, and stopping the compaction
   * would move it back to the editor. So its Enter waits for the engine's answer, and is then typed again.
   * @param {string} key
   */
  #typed(key) {
    if (key !== ENTER || this.#replaying || !/^\s*[^\s/!]/.test(this.#ctx.ui.getEditorText()))
      return undefined;
    void this.link.post({ type: 'prompted' }).then(() => {
      this.#replaying = true;
      process.stdin.emit('data', ENTER);
      this.#replaying = false;
    });
    return { consume: true };
  }
}
