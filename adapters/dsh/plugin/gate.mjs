// DSH keeps the recent history word for word only when it compacts inside a turn. So the plugin compacts
// at the start of one, before the turn has logged anything: a waiting prompt's, or an empty one of its own.
// The agent stays `running` from there to the prompt's answer, so no client sees a false `idle`.

import { log } from '#shim/log.mjs';
import { message } from './chat.mjs';

const OPENER = 'idlecompact: between turns';
const QUIET = ['user-approval', 'plan-mode', 'working-directory']; // notices that wait for the next prompt

/** @param {ChatMessage} candidate */
const isOpener = ({ source }) => source.summary === OPENER;
/** @param {ChatMessage} candidate */
const isPrompt = ({ source }) => source.kind === 'user';

export class Gate {
  #ctx;
  #agent;
  /** @type {((step: Step) => Promise<void>)[]} The first may be running. */
  #jobs = [];
  /** @type {Set<string>} The messages that were waiting when the jobs began. */
  #early = new Set();
  /** @type {ChatMessage[]} What lay in the inbox of the idle agent, as after Stop. It must not run unasked. */
  #parked = [];
  /** @type {Todo[] | null | undefined} What DSH showed before our own turn, which clears it. */
  #todos;
  /** @type {(() => void) | undefined} Set during a turn that was held. */
  #release;
  #stranded = false;
  #disposed = false;

  /**
   * @param {Context} ctx
   * @param {Agent} agent
   */
  constructor(ctx, agent) {
    this.#ctx = ctx;
    this.#agent = agent;
  }

  get working() {
    return this.#jobs.length > 0;
  }

  /** Whether a message that has just been queued is a new prompt that a job delays. @param {ChatMessage} queued */
  delays(queued) {
    return this.working && isPrompt(queued) && !this.#early.has(queued.id);
  }

  /**
   * Run a job at the start of the turn that is about to begin, or else of one opened for it.
   * @param {(step: Step) => Promise<void>} job
   * @returns {boolean} False if someone else is at work on the history, such as /compact.
   */
  order(job) {
    if (this.#agent.status === 'idle' && !this.#open()) return false;
    this.#jobs.push(job);
    return true;
  }

  /**
   * Hold a turn's first step until the jobs are done.
   * @param {Step} step Its messages become those that are next by then.
   * @returns {Promise<boolean>} Whether the turn has anything to do.
   */
  async pass(step) {
    const { messages, turn, signal } = step;
    const { inbox, session } = this.#agent;
    const opener = [...messages, ...inbox.nextTurn].find(isOpener);
    if (!opener && !this.working) return true;

    // While they wait, the messages are back in the inbox, where the user can see, edit and cancel them.
    this.#early = new Set(messages.map(({ id }) => id));
    if (opener) inbox.remove(opener.id);
    else this.#parked = [];
    const prompt = messages.splice(-1).filter((last) => last !== opener);
    inbox.splice('next-step', 0, 0, messages.splice(0));
    inbox.splice('next-turn', 0, 0, prompt);
    if (opener && this.#todos) session.append('todo/write', { todos: this.#todos });
    this.#release = keepAtShutdown(step);

    for (; this.working; this.#jobs.shift()) await this.#jobs[0](step).catch(log);
    if (!signal.aborted && this.#prompted()) messages.push(...inbox.claim('next-turn', turn));
    this.#stranded = !messages.length;
    return messages.length > 0;
  }

  /** @param {TurnEnd} end */
  turnEnded({ reason }) {
    this.#disposed = reason?.kind === 'disposed';
    this.#release?.();
    this.#release = undefined;
  }

  /** DSH does not go on to the next prompt after a turn that was empty or stopped, so wake it. */
  idle() {
    const stranded = this.#stranded && this.#prompted();
    this.#stranded = false;
    if ((stranded || this.working) && !this.#disposed) this.#open(stranded);
  }

  /** Whether anything waits that would have woken an idle agent: a prompt, or a job's or subagent's result. */
  #prompted() {
    const { nextTurn, nextStep } = this.#agent.inbox;
    return [...nextTurn, ...nextStep].some(
      ({ id, source }) => !QUIET.includes(source.kind) && !this.#parked.some((parked) => parked.id === id),
    );
  }

  #open(stranded = false) {
    const agent = this.#agent;
    if (!stranded) this.#parked = [...agent.inbox.nextTurn, ...agent.inbox.nextStep];
    try {
      this.#todos = this.#ctx.get('sessionProjections')?.stateOf(agent.session, 'todos');
      agent.runMaintenance(async () => agent.followup(message(OPENER))).catch(log);
      return true;
    } catch {
      return false;
    }
  }
}

/**
 * DSH empties the inbox when it shuts down. Put back the prompts that we made wait, for the next start.
 * @param {Step} step
 * @returns {() => void} To call when the turn has ended.
 */
function keepAtShutdown({ agent, messages, signal }) {
  const { session, inbox } = agent;
  const since = session.seq;
  /** @type {ChatMessage[]} */
  const dropped = [];
  signal.addEventListener('abort', () => {
    if (signal.reason?.kind !== 'disposed') return;
    try {
      const logged = new Set();
      for (let seq = since; seq < session.seq; seq++) logged.add(Object(session.eventAt(seq).data).id);
      const lost = [...messages, ...dropped].filter((each) => isPrompt(each) && !logged.has(each.id));
      inbox.splice('next-turn', 0, 0, lost);
    } catch (error) {
      log(error);
    }
  });
  // On the agent's context, which outlives the plugin. The abort follows the emptying in the same tick.
  return agent.ctx.on('agent/inbox/discarded', ({ message }) => {
    dropped.push(message);
    queueMicrotask(() => dropped.splice(0));
  });
}
