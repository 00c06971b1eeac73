// Keeps turns away from a decision and its compaction, with DSH's maintenance lock.

export class Gate {
  #agent;
  /** @type {{signal: AbortSignal, jobs: Promise<unknown>[]} | undefined} */
  #held;
  /** @type {ChatMessage[]} */
  #parked = [];

  /** @param {Agent} agent */
  constructor(agent) {
    this.#agent = agent;
  }

  /**
   * Start `job` at once. If the agent is idle, it is given the lock, and new turns wait in DSH's inbox
   * until this job and all that joined it have ended.
   * @template T
   * @param {(lock?: AbortSignal) => Promise<T>} job
   */
  hold(job) {
    if (!this.#held && this.#agent.status === 'idle') this.#lock();
    const held = this.#held;
    const result = job(held?.signal);
    held?.jobs.push(result);
    return result;
  }

  #lock() {
    try {
      const released = this.#agent.runMaintenance(async (signal) => {
        const jobs = [Promise.resolve()]; // yields, so that the first job can join
        this.#held = { signal, jobs };
        while (jobs.length) await Promise.allSettled([jobs.shift()]);
        this.#held = undefined;
      });
      released.catch(() => {}); // each job's failure goes to its own caller
    } catch {
      // Someone else has the lock, such as /compact.
    }
  }

  /** DSH runs queued prompts back to back. With its queue empty as this turn ends, it goes idle. */
  park() {
    const { inbox } = this.#agent;
    this.#parked.push(...inbox.splice('next-turn', 0, inbox.nextTurn.length, []));
  }

  /** Put the parked prompts back, ahead of any that came since. */
  unpark() {
    if (!this.#parked.length) return;
    this.park();
    for (const message of this.#parked.splice(0)) this.#agent.followup(message);
  }
}
