// One DSH session on the wire: what DSH does goes out as events, and the replies' actions are carried out.

import { setImmediate as nextTick } from 'node:timers/promises';
import { Link, short, tasks } from '#shim/link.mjs';
import { capped, uncapped } from './cap.mjs';
import { ask, message, Rows } from './chat.mjs';
import { compact, compactionService, routeOf } from './compaction.mjs';
import { Gate } from './gate.mjs';
import { isOneShot, isSubagent, lastOf, openTasks, resolveRoute, usage } from './readings.mjs';

const ENDED = ['compacted', 'failed']; // reports that the row which ends a compaction has made already

export class Conversation {
  #ctx;
  #agent;
  #engine;
  #page;
  #link;
  #gate;
  #rows;
  /** Whether the engine has been told of a turn that has not ended. The plugin's own is no such turn. */
  #busy;
  /** Whether it has had a turn. Until then it is only being looked at, which must compact nothing. */
  #active;
  /** @type {Promise<unknown> | undefined} The replies that the next turn must wait for. */
  #deciding;
  /** @type {Promise<unknown> | undefined} */
  #asking;
  /** @type {ReturnType<typeof usage> | undefined} The last reading that a step of this turn sent. */
  #sent;
  /** @type {Reply | undefined} The reply to it. */
  #judged;
  #tokens = 0;
  /** @type {Route | undefined} The model that the user chose for the next request. */
  #selected;
  /** @type {Todo[]} The model's last list. DSH itself forgets it when a turn starts. */
  #todos;
  /** Whether a warning was given in this turn. Chat will fold it away. */
  #warned = false;
  #turnEnding = false;
  /** @type {string | undefined} */
  #lastAnswer;

  /**
   * @param {Context} ctx
   * @param {Agent} agent
   * @param {import('#shim/engine.mjs').Engine} engine
   * @param {import('./page.mjs').Page} page
   */
  constructor(ctx, agent, engine, page) {
    this.#ctx = ctx;
    this.#agent = agent;
    this.#engine = engine;
    this.#page = page;
    this.#gate = new Gate(ctx, agent);
    this.#rows = new Rows(ctx, agent);
    this.#busy = this.#active = agent.status === 'running';
    this.#todos = lastOf(agent.session, 'todo/write')?.data.todos ?? [];
    this.#link = new Link(engine, agent.id, {
      subagent: isSubagent(agent),
      parent: agent.session.header.parentSession,
      busy: () => this.#busy,
      readings: () => this.#readings(),
      show: (text, action) => this.#tell(text, action),
      ask: (question, signal) => (this.#asking = this.#ask(question, signal)),
      compact: (action, signal) => this.#compact(action, signal),
    });
    // DSH or the plugin may have been stopped in the middle of a compaction, whose row then has no ending.
    const lastRow = this.#rows.last();
    const tokens = lastRow.match(/\d[\d,]*/)?.[0] ?? '';
    if (lastRow === engine.say('dsh_compacting', { tokens })) this.#rows.add(engine.say('dsh_stopped'));
  }

  // What DSH does. No fault of ours makes one of these throw or reject.

  statusChanged() {
    if (this.#agent.status === 'running') return;
    // DSH 0.1 may log no end for a turn that was stopped.
    if (this.#busy) this.#turnEnded({ kind: 'aborted', reason: { kind: 'user' } }).catch(this.#engine.log);
    this.#rows.turnEnded();
    this.#gate.idle();
  }

  /**
   * @param {Step} step
   * @param {() => Promise<Decision>} next
   * @returns {Promise<Decision>}
   */
  async beforeStep(step, next) {
    if (!this.#busy) {
      await this.#decided();
      const goesOn = await this.#gate.pass(step).catch(this.#engine.log);
      if (goesOn === false) return { kind: 'enter', messages: [] };
      this.#busy = this.#active = true;
      void this.#link.post({ type: 'turn_started' });
    }
    const decision = await next();
    if (decision.kind !== 'enter') return decision;
    const { messages } = decision;
    await this.#measure(messages).catch(this.#engine.log);
    const text = this.#link.notice;
    // A step that has lost all of its messages makes no request; the notice must not cause one.
    if (!text || (!messages.length && (step.step === 1 || step.messages.length))) return decision;
    this.#link.notice = undefined;
    return { ...decision, messages: [message(text), ...messages] };
  }

  /** @param {() => Promise<Route>} next */
  async beforeRequest(next) {
    const cap = this.#judged?.cap;
    const lowered = cap && this.#tokens > cap.above ? cap.tokens : undefined;
    return capped(this.#ctx, this.#agent, await next(), lowered);
  }

  /** @param {ChatMessage} queued */
  queued(queued) {
    if (this.#gate.delays(queued)) void this.#link.post({ type: 'prompted' });
  }

  tasksChanged() {
    // A task's end often wakes the agent; let that turn start first.
    setImmediate(() => this.#agent.status === 'idle' && this.#decide());
  }

  /** @param {SessionEvent} event */
  logged({ type, data }) {
    if (type === 'turn/end') {
      this.#gate.turnEnded(data.reason);
      if (this.#busy) this.#turnEnded(data.reason).catch(this.#engine.log);
    } else if (type === 'todo/write') {
      this.#todos = data.todos;
    } else if (type === 'compaction/end') {
      if (!data.error && !this.#gate.working) void this.#link.compactedElsewhere();
    } else if (type === 'request/header') {
      this.#selected = undefined;
    } else if (type === 'model/selection') {
      const judge = (/** @type {Route} */ route) => {
        this.#selected = route;
        return this.#decide();
      };
      resolveRoute(this.#ctx, data).then(judge).catch(this.#engine.log);
    }
  }

  /** `compact_now`. @param {unknown} note */
  async request(note) {
    await this.#engine.started;
    const request = { type: 'requested', by: 'model', note: note ? short(note, 4000) : undefined };
    const reply = await this.#link.post(...this.#readings(), { ...request, available: this.#available() });
    return reply?.actions.find((action) => action.type === 'reply');
  }

  /** `/autocompact`. @param {string} text */
  async command(text) {
    const inTurn = this.#agent.status === 'running';
    const answer = await this.#link.command(text, { type: 'command', available: this.#available() });
    this.#lastAnswer = answer.text;
    if (inTurn) this.#rows.keep(answer.text);
    return answer;
  }

  /** For the page's meter. @returns {Promise<View>} */
  async view() {
    const status = await this.#look();
    // Chat shows no row before the first turn.
    const empty = !this.#agent.session.requestHeader();
    return status
      ? { status, answer: empty ? this.#lastAnswer : undefined }
      : { answer: this.#engine.outage?.text };
  }

  engineChanged() {
    this.#link.engineChanged().catch(this.#engine.log);
  }

  close() {
    void this.#link.close();
  }

  // The events.

  /** @param {ChatMessage[]} [incoming] */
  #usage(incoming = []) {
    const last = routeOf(this.#agent.session);
    const route = this.#selected ?? (last && uncapped(this.#agent, last));
    const reading = usage(this.#ctx, this.#agent, route, incoming);
    this.#tokens = reading.tokens;
    return reading;
  }

  #readings(reading = this.#usage()) {
    return [tasks(openTasks(this.#ctx, this.#agent, this.#todos)), reading];
  }

  #available() {
    return Boolean(compactionService(this.#ctx, this.#agent)) && !isOneShot(this.#ctx, this.#agent);
  }

  async #look() {
    const reply = await this.#link.post({ type: 'status', readings: this.#readings() });
    return /** @type {Status | undefined} */ (reply?.status);
  }

  /** @param {ChatMessage[]} incoming */
  async #measure(incoming) {
    if (!this.#engine.up) await this.#engine.started;
    const reading = this.#usage(incoming);
    const under = (/** @type {number} */ tokens) => tokens > 0 && tokens <= (this.#judged?.threshold ?? 0);
    // A trip to the engine would be most of what the plugin adds to a step. While the size stays under the
    // threshold that the engine named, there is no news for it before the turn ends.
    const sent = this.#sent;
    if (sent && under(sent.tokens) && under(reading.tokens) && reading.model === sent.model) return;
    this.#sent = reading;
    this.#judged = await this.#link.post(...this.#readings(reading));
  }

  /** @param {TurnEnd} reason */
  async #turnEnded({ kind, reason }) {
    const stopped = kind === 'aborted' && reason?.kind === 'user';
    const last = reason?.kind === 'disposed' || isOneShot(this.#ctx, this.#agent);
    const deciding = this.#decide({ type: 'turn_ended', stopped, last }); // while busy, for a new engine
    [this.#busy, this.#turnEnding, this.#sent] = [false, true, undefined];
    const reply = await deciding;
    const repeat = this.#warned && reply?.over && !reply.actions.some(({ type }) => type === 'compact');
    this.#warned = this.#turnEnding = false;
    // Say how things stand now. The warning's figure and plan are out of date.
    const text = repeat && (await this.#look())?.headline;
    if (text) this.#rows.add(text);
  }

  /** Send the readings at a moment when they may start a compaction. @param {Message[]} events */
  async #decide(...events) {
    if (!this.#active) return undefined;
    try {
      const deciding = this.#link.post(...this.#readings(), ...events);
      this.#deciding = deciding;
      return await deciding;
    } catch (error) {
      return void this.#engine.log(error);
    }
  }

  async #decided() {
    await this.#deciding;
    if (this.#asking) await this.#caughtUp(); // the answer may be on its way, as when there is nobody to ask
    this.#deciding = this.#asking = undefined;
  }

  /** Wait for the replies to all that is being sent. */
  async #caughtUp() {
    await nextTick();
    await this.#link.post({ type: 'tick' });
  }

  // The actions.

  /**
   * @param {string} text
   * @param {Action} [action]
   */
  #tell(text, action) {
    if (action?.type === 'report' && ENDED.includes(action.kind)) return;
    if (action?.type !== 'warn') return this.#rows.add(text);
    this.#warned = this.#busy || this.#turnEnding;
    if (!this.#turnEnding) this.#rows.show(text);
  }

  /**
   * @param {Ask} question
   * @param {AbortSignal} signal
   */
  async #ask(question, signal) {
    if (this.#page.seen) return this.#page.ask(this.#agent.id, question, signal);
    const { answer, typed } = await ask(this.#ctx, this.#agent, question, signal);
    const send = () => typed && this.#agent.followup(message(typed, 'user'));
    nextTick().then(send).catch(this.#engine.log); // after the answer, which the link is about to send
    return answer;
  }

  /**
   * @param {Compact} action
   * @param {AbortSignal} signal
   * @returns {Promise<Outcome>}
   */
  #compact({ note }, signal) {
    const say = this.#engine.say.bind(this.#engine);
    if (!compactionService(this.#ctx, this.#agent)) return Promise.resolve({ outcome: 'unavailable' });
    return new Promise((resolve) => {
      const job = async (/** @type {Step} */ step) => {
        const result = await compact(this.#ctx, step, signal, note && say('dsh_note', { note }));
        resolve(result);
        const ending = endingOf(result, signal);
        if (ending) this.#rows.add(say(ending, { cause: plain(result.detail) }));
        await this.#caughtUp();
      };
      if (this.#busy || !this.#gate.order(job)) return resolve({ outcome: 'busy' });
      this.#rows.show(say('dsh_compacting', { tokens: this.#tokens.toLocaleString('en') }));
    });
  }
}

/**
 * The sentence that ends a "Compacting" row, unless the engine's own report or answer does.
 * @param {Outcome} result
 * @param {AbortSignal} signal
 */
function endingOf({ outcome }, signal) {
  if (outcome === 'compacted') return 'dsh_compacted';
  if (!signal.aborted)
    return { failed: 'dsh_failed', cancelled: 'dsh_stopped', busy: 'dsh_stopped' }[outcome];
  const { cause } = Object(signal.reason);
  if (cause === 'timeout' || cause === 'prompt') return `dsh_${cause}`;
  return cause === 'user' ? undefined : 'dsh_stopped';
}

const plain = (text = '') => text.replace(/[\p{Cc}\p{Cf}]+/gu, ' ');
