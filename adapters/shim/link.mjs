// One conversation on the wire: its events go out, and the replies' actions come back to the host.
// It imports nothing, so that it also runs where there is no Node.

const MAX_TASKS = 100; // with the next, keeps an event well inside the wire's line limit
const MAX_NAME = 200;

/**
 * @param {string[]} names
 * @returns {Message}
 */
export function tasks(names) {
  return { type: 'tasks', open: names.slice(0, MAX_TASKS).map((name) => short(name, MAX_NAME)) };
}

/**
 * Someone else's text, cut to a size and made fit for the wire.
 * @param {unknown} text
 */
export function short(text, limit = 500) {
  return String(text).slice(0, limit).toWellFormed();
}

/** The model's tool. @param {Wire} engine */
export function tool(engine) {
  const note = { type: 'string', description: engine.say('note_description') };
  return {
    name: 'compact_now',
    description: engine.say('tool_description'),
    parameters: { type: 'object', properties: { note }, additionalProperties: false },
  };
}

export class Link {
  /** @type {string | undefined} For the model, with its next request. Whoever delivers it clears it. */
  notice;
  /** @type {Promise<unknown> | undefined} The compaction under way, until the host has ended it. */
  compaction;

  #engine;
  #id;
  #host;
  #joined = false;
  #closed = false;
  /** Whether it has had a turn. Until then it is only being looked at, which must compact nothing. */
  #active = false;
  /** Whether a compaction has happened that the engine has not acknowledged. */
  #compacted = false;
  /** @type {AbortController | undefined} Ends the open question or compaction. */
  #ticket;
  /** @type {(() => void) | undefined} */
  #cancelTick;
  /** @type {object | undefined} */
  #toldOutage;
  /** @type {string | undefined} As the engine last heard them. */
  #tasks;

  /**
   * @param {Wire} engine
   * @param {string} id
   * @param {LinkHost} host
   */
  constructor(engine, id, host) {
    this.#engine = engine;
    this.#id = id;
    this.#host = host;
  }

  /**
   * Send events, and carry out the replies.
   * @param {Message[]} events
   * @returns {Promise<Reply | undefined>} The last reply, if the engine is up. Never rejects.
   */
  async post(...events) {
    if (this.#closed) return undefined;
    this.#active ||= this.#host.busy();
    if (!this.#engine.up) return void this.#tellOutage();
    const all = (this.#joined ? events : [...this.#introduction(events), ...events]).filter(
      (event, index, { length }) => this.#isNews(event) || index === length - 1,
    );
    this.#joined = true;
    return (
      (await Promise.all(all.map((event) => this.#send(event).catch(this.#engine.log)))).at(-1) ?? undefined
    );
  }

  /**
   * `/autocompact`.
   * @param {string} text What followed it.
   * @param {Message} [more]
   */
  async command(text, more) {
    await this.#engine.started;
    const readings = await this.#host.readings();
    this.#tasks = undefined; // the engine may take these, or only look at them
    const reply = await this.post({ ...more, type: 'command', text: short(text, 4000), readings });
    return { ok: Boolean(reply?.ok), text: reply?.text ?? this.#absence() };
  }

  /**
   * The model has called `compact_now`.
   * @param {unknown} note
   * @returns {Promise<string>} The tool's result.
   */
  async request(note) {
    await this.#engine.started;
    const request = { type: 'requested', by: 'model', note: note ? short(note, 4000) : undefined };
    const reply = await this.post(...(await this.#host.readings()), request);
    return reply?.actions.find((action) => action.type === 'reply')?.text ?? this.#absence();
  }

  /** The host has compacted or cleared the history by itself. */
  compactedElsewhere() {
    this.#compacted = true;
    return this.post({ type: 'compacted_elsewhere' });
  }

  /** Call it whenever the engine has gone down or come up. */
  async engineChanged() {
    this.#joined = false;
    if (!this.#engine.up) {
      this.#ticket?.abort(); // nobody is left to take its result or to end it on time
      this.#tellOutage();
    } else if (this.#active) await this.post(...(await this.#host.readings()));
  }

  close() {
    this.#closed = true;
    this.#ticket?.abort();
    this.#cancelTick?.();
    return this.#engine.send({ conversation: this.#id, type: 'closed' });
  }

  /** The tasks go out with each reading, and seldom change. @param {Message} event */
  #isNews({ type, open }) {
    const before = this.#tasks;
    if (type === 'opened') this.#tasks = undefined;
    if (type === 'tasks') this.#tasks = JSON.stringify(open);
    return type !== 'tasks' || this.#tasks !== before;
  }

  /** What a new engine must hear before these. @param {Message[]} following */
  #introduction([next]) {
    /** @type {Message[]} */
    const events = [{ type: 'opened', parent: this.#host.parent, subagent: this.#host.subagent }];
    if (this.#host.busy() && next?.type !== 'turn_started') events.push({ type: 'turn_started' });
    if (this.#compacted) events.push({ type: 'compacted_elsewhere' });
    return events;
  }

  /** @param {Message} event */
  async #send(event) {
    const reply = await this.#engine.send({ conversation: this.#id, ...event });
    if (!reply || this.#closed) return undefined;
    if (reply.error) throw new Error(reply.error);
    if (event.type === 'compacted_elsewhere' || event.outcome === 'compacted') this.#compacted = false;
    if (!reply.over) this.notice = undefined;
    this.#cancelTick?.();
    this.#cancelTick =
      reply.wake_at === null
        ? undefined
        : this.#engine.schedule(reply.wake_at, () => this.post({ type: 'tick' }));
    for (const action of reply.actions) this.#carryOut(action).catch(this.#engine.log);
    return reply;
  }

  /** @param {Action} action */
  async #carryOut(action) {
    switch (action.type) {
      case 'warn':
        this.notice = action.notice;
        return this.#host.show(action.text, action);
      case 'report':
        return this.#host.show(action.text, action);
      case 'ask':
        return this.#ask(action);
      case 'compact':
        return this.#compact(action);
      case 'withdraw':
      case 'abort':
        return this.#ticket?.abort(action);
    }
  }

  /** @param {Ask} question */
  async #ask(question) {
    this.#ticket = new AbortController();
    const { signal } = this.#ticket;
    const answer = await this.#host.ask(question, signal);
    if (!signal.aborted) await this.post({ type: 'answered', ticket: question.ticket, answer });
  }

  /** @param {Compact} action */
  async #compact(action) {
    this.#ticket = new AbortController();
    const { signal } = this.#ticket;
    if (this.compaction) await this.compaction; // aborted, and still stopping
    if (signal.aborted) return;
    const running = this.#host
      .compact(action, signal)
      .catch((error) => ({ outcome: 'failed', detail: short(error?.message ?? error) }));
    this.compaction = running;
    const result = await running;
    this.compaction = undefined;
    if (result.outcome === 'compacted') {
      this.notice = undefined; // a waiting prompt may start before the engine answers
      if (signal.aborted) return void (await this.compactedElsewhere()); // too late to stop it
      this.#compacted = true;
    }
    if (!signal.aborted) await this.post({ type: 'finished', ticket: action.ticket, ...result });
  }

  #absence() {
    return this.#engine.outage?.text ?? this.#engine.say('starting');
  }

  #tellOutage() {
    const { outage } = this.#engine;
    if (!outage || outage === this.#toldOutage) return;
    this.#toldOutage = outage;
    this.#host.show(outage.text);
  }
}
