// One DSH session on the wire: its happenings go out as events, and the replies' actions are carried out.

import { setImmediate as nextTick } from 'node:timers/promises';
import { ask, notice, show } from './chat.mjs';
import { compact, compactionService } from './compaction.mjs';
import { now } from './engine.mjs';
import { Gate } from './gate.mjs';
import { log } from './log.mjs';
import { isSubagent, routeOf, tasks, usage } from './readings.mjs';
import { say } from './texts.mjs';

const MAX_TIMER_MS = 2 ** 31 - 1;
const NOTICEABLE_MS = 1_000; // DSH itself shows nothing until a compaction is over

export class Conversation {
  #ctx;
  #agent;
  #engine;
  #gate;
  #unlisten;
  #closed = false;
  #joined = false;
  /** @type {Reply | undefined} The last reply, whose snapshot a restarted engine carries on from. */
  #last;
  /** @type {unknown} The model that the snapshot's settings are for. */
  #model;
  /** @type {Route | undefined} */
  #selected;
  /** Whether a compaction has happened that the engine has not acknowledged. */
  #compacted = false;
  #compacting = false;
  /** @type {AbortController | undefined} Ends the open question or compaction. */
  #ticket;
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  /** @type {string | undefined} For the model, with its next request. */
  #notice;
  /** @type {string[]} Rows to show when the turn has ended. */
  #rows = [];
  /** @type {object | undefined} */
  #toldOutage;

  /**
   * @param {Context} ctx
   * @param {Agent} agent
   * @param {import('./engine.mjs').Engine} engine
   */
  constructor(ctx, agent, engine) {
    this.#ctx = ctx;
    this.#agent = agent;
    this.#engine = engine;
    this.#gate = new Gate(agent);
    // Added this late, it runs after other plugins' listeners, so the turn ends right after it.
    this.#unlisten = agent.ctx.on('agent/turn-stopping', ({ signal }) => this.#beforeTurnEnd(signal));
  }

  // What DSH does. None of these throws or rejects.

  statusChanged() {
    if (this.#agent.status === 'running') return void this.#post(() => [{ type: 'turn_started' }]);
    for (const text of this.#rows.splice(0)) this.#show(text);
    void this.#post(() => [...this.#readings(), { type: 'turn_ended' }]);
    this.#gate.unpark();
  }

  /**
   * @param {Step} step
   * @param {Decision} decision
   * @returns {Promise<Decision>}
   */
  async beforeStep(step, decision) {
    this.#gate.unpark(); // the turn went on after all
    if (decision.kind !== 'enter') return decision;
    const { messages } = decision;
    await this.#engine.started;
    await this.#post(() => this.#readings(messages));
    const text = this.#notice;
    // A step that has lost all of its messages makes no request; the notice must not cause one.
    if (!text || (!messages.length && (step.step === 1 || step.messages.length))) return decision;
    this.#notice = undefined;
    return { ...decision, messages: [notice(text), ...messages] };
  }

  /** @param {AbortSignal} signal */
  async #beforeTurnEnd(signal) {
    const { inbox } = this.#agent;
    if (!inbox.nextTurn.length) return;
    const state = (await this.#post(() => this.#readings()))?.state;
    const ending = !signal.aborted && !inbox.nextStep.length;
    if (ending && (state === 'scheduled' || state === 'pending-task')) this.#gate.park();
  }

  tasksChanged() {
    // A task's end often wakes the agent; let that turn start first.
    setImmediate(() => this.#agent.status === 'idle' && this.#post(() => [tasks(this.#ctx, this.#agent)]));
  }

  /** @param {SessionEvent} event */
  logged({ type, data }) {
    if (type === 'compaction/end' && !data.error) {
      this.#compacted = true;
      if (!this.#compacting) void this.#post(() => [{ type: 'compacted_elsewhere' }]);
    } else if (type === 'request/header') {
      this.#selected = undefined;
    } else if (type === 'model/selection') {
      const judge = (/** @type {Route} */ route) => {
        this.#selected = route;
        return this.#post(() => this.#readings());
      };
      routeOf(this.#ctx, data).then(judge).catch(log);
    }
  }

  /** @param {'model' | 'user'} by */
  async request(by) {
    await this.#engine.started;
    const reply = await this.#post(() => [
      ...this.#readings(),
      { type: 'requested', by, available: Boolean(compactionService(this.#ctx, this.#agent)) },
    ]);
    return reply?.actions.find((action) => action.type === 'reply');
  }

  /** @param {{enabled: boolean}} [settings] To apply first. */
  async status(settings) {
    await this.#engine.started;
    const changes = settings ? [{ type: 'configure', settings }] : [];
    return this.#post(() => [...changes, ...this.#readings(), { type: 'status' }]);
  }

  engineChanged() {
    this.#joined = false;
    if (this.#engine.up) {
      const idle = this.#agent.status === 'idle';
      return void this.#post(() => (idle ? [...this.#readings(), { type: 'restarted' }] : []));
    }
    this.#ticket?.abort(); // nobody is left to take its result or to end it on time
    this.#tellOutage();
  }

  close() {
    this.#closed = true;
    this.#unlisten();
    this.#ticket?.abort();
    clearTimeout(this.#timer);
    this.#gate.unpark();
    void this.#engine.send({ conversation: this.#agent.id, type: 'closed' });
  }

  // The wire.

  /** @param {ChatMessage[]} [incoming] */
  #readings(incoming = []) {
    return [tasks(this.#ctx, this.#agent), usage(this.#ctx, this.#agent, this.#selected, incoming)];
  }

  /** What a new engine must hear before anything else. */
  #introduction() {
    /** @type {Message[]} */
    const events = [];
    if (this.#last) events.push({ type: 'restore', snapshot: this.#last.snapshot, model: this.#model });
    // A subagent's idle moment is no break: its parent is waiting for the result.
    else if (isSubagent(this.#agent)) events.push({ type: 'configure', settings: { enabled: false } });
    if (this.#compacted) events.push({ type: 'compacted_elsewhere' });
    if (this.#agent.status === 'running') events.push({ type: 'turn_started' });
    return events;
  }

  /**
   * Send events, under the lock if the agent is idle, and carry out the replies.
   * @param {() => Message[]} events
   * @returns {Promise<Reply | undefined>} The last reply, if the engine is up. Never rejects.
   */
  async #post(events) {
    try {
      if (this.#closed) return undefined;
      if (!this.#engine.up) return void this.#tellOutage();
      const all = [...(this.#joined ? [] : this.#introduction()), ...events()];
      this.#joined = true;
      return (await this.#gate.hold((lock) => Promise.all(all.map((event) => this.#send(event, lock))))).at(
        -1,
      );
    } catch (error) {
      return void log(error);
    }
  }

  /**
   * @param {Message} event
   * @param {AbortSignal} [lock]
   */
  async #send(event, lock) {
    const reply = await this.#engine.send({ conversation: this.#agent.id, snapshot: true, ...event });
    if (!reply || this.#closed) return undefined;
    if (reply.error) return void log(reply.error);
    if (reply.snapshot) this.#last = reply;
    this.#model = event.model ?? this.#model;
    if (event.type === 'compacted_elsewhere' || event.outcome === 'compacted') this.#compacted = false;
    if (reply.state === 'normal') this.#notice = undefined;
    clearTimeout(this.#timer);
    if (reply.wake_at !== null) {
      const delay = Math.min(Math.ceil((reply.wake_at - now()) * 1000), MAX_TIMER_MS);
      this.#timer = setTimeout(() => this.#post(() => [{ type: 'tick' }]), Math.max(delay, 1)).unref();
    }
    for (const action of reply.actions) this.#carryOut(action, lock);
    return reply;
  }

  // The actions.

  /**
   * @param {Action} action
   * @param {AbortSignal} [lock]
   */
  #carryOut(action, lock) {
    switch (action.type) {
      case 'warn':
        this.#notice = action.notice;
        return this.#show(action.text, true);
      case 'report':
        return action.kind === 'compacted' ? undefined : this.#show(action.text); // DSH has a row for that
      case 'ask':
        // Hold the lock just long enough to hear that nobody is there; never while a person thinks.
        return void this.#gate.hold(() => Promise.race([this.#ask(action).catch(log), nextTick()]));
      case 'compact':
        return void this.#gate.hold(() => this.#compact(action.ticket, lock).catch(log));
      case 'withdraw':
      case 'abort':
        return this.#ticket?.abort();
    }
  }

  /** @param {Ask} question */
  async #ask(question) {
    this.#ticket = new AbortController();
    const { signal } = this.#ticket;
    const { answer, typed } = await ask(this.#ctx, this.#agent, question, signal);
    if (signal.aborted) return;
    if (typed) this.#show(say(this.#engine.language, 'typed', typed));
    await this.#post(() => [{ type: 'answered', ticket: question.ticket, answer }]);
  }

  /**
   * @param {number} ticket
   * @param {AbortSignal} [lock] Held since before the decision. Without it, the decision may be stale.
   */
  async #compact(ticket, lock) {
    let result = { outcome: 'busy' };
    if (lock && !this.#compacting) {
      this.#ticket = new AbortController();
      this.#compacting = true;
      const slow = setTimeout(() => this.#show(say(this.#engine.language, 'compacting')), NOTICEABLE_MS);
      result = await compact(this.#ctx, this.#agent, lock, this.#ticket.signal);
      clearTimeout(slow);
      this.#compacting = false;
    }
    // It can be committed and still end in an error: a late abort, or a failed flush to disk.
    const late = this.#compacted && result.outcome !== 'compacted';
    await this.#post(() => [
      late ? { type: 'compacted_elsewhere' } : { type: 'finished', ticket, ...result },
    ]);
  }

  /**
   * Chat folds away the rows made during a turn when it ends, so a row waits for that.
   * @param {string} text
   * @param {boolean} [urgent] Show it during the turn as well.
   */
  #show(text, urgent = false) {
    const running = this.#agent.status === 'running';
    if (running) this.#rows.push(text);
    if (urgent || !running) show(this.#ctx, this.#agent, text).catch(log);
  }

  #tellOutage() {
    const { outage } = this.#engine;
    if (!outage || outage === this.#toldOutage) return;
    this.#toldOutage = outage;
    this.#show(outage.text);
  }
}
