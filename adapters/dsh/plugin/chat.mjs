// What the user and the model are shown: a row in Chat, DSH's question card, the model's notice.

import { randomUUID } from 'node:crypto';
import { log } from '#shim/log.mjs';

const LINE_BYTES = 96; // in UTF-8, which is near enough to the width of both English and Chinese
const NOBODY = ['NO_PROVIDER', 'DELEGATED_CALLER'];

/** @type {WeakMap<AbortSignal, CommandResult>} */
const notes = new WeakMap();

/**
 * A row shows its first line, and the rest when it is opened. That line gets as many sentences as fit.
 * @param {{ok: boolean, text: string}} answer
 * @returns {CommandResult}
 */
export function row({ ok, text }) {
  let [line, ...rest] = text.split(/(?<=\. |。)(?=.)/);
  while (rest.length && Buffer.byteLength(line + rest[0]) <= LINE_BYTES) line += rest.shift();
  const broken = rest.length && !line.includes('\n') ? `${line.trim()}\n${rest.join('').trim()}` : text;
  return { kind: ok ? 'success' : 'error', text: broken };
}

/** A conversation's rows in Chat, which folds away those made during a turn when it ends. */
export class Rows {
  #ctx;
  #agent;
  /** @type {string[]} */
  #later = [];

  /**
   * @param {Context} ctx
   * @param {Agent} agent
   */
  constructor(ctx, agent) {
    this.#ctx = ctx;
    this.#agent = agent;
  }

  /**
   * Show it now. A plugin's one way to make a row that the model does not see is to run its own command.
   * @param {string} text
   */
  show(text) {
    const { signal } = new AbortController();
    notes.set(signal, row({ ok: true, text }));
    this.#ctx.get('commands')?.execute(this.#agent, '/autocompact', [], signal).catch(log);
  }

  /** Show it now, and see that it stays. @param {string} text */
  add(text) {
    this.show(text);
    this.keep(text);
  }

  /** A row has just been shown: if Chat will fold it away, show it again then. @param {string} text */
  keep(text) {
    if (this.#agent.status === 'running') this.#later.push(text);
  }

  /** The text of the last row in Chat. Rows stand in the order in which they began, not ended. */
  last() {
    const { session } = this.#agent;
    const texts = new Map();
    for (let seq = session.seq - 1; seq >= 0; seq--) {
      const { type, data } = session.eventAt(seq);
      if (type === 'command/done') texts.set(data.commandId, data.text);
      if (type === 'command/run') return String(texts.get(data.commandId) ?? '');
    }
    return '';
  }

  turnEnded() {
    for (const text of this.#later.splice(0)) this.show(text);
  }
}

/**
 * The row to show, if this run of the command came from `show`.
 * @param {AbortSignal} signal
 */
export function noteFor(signal) {
  return notes.get(signal);
}

/**
 * Ask on DSH's own card, for a client other than the web page. The card takes the place of the message
 * box, so what is typed into it is the user's next prompt.
 * @param {Context} ctx
 * @param {Agent} agent
 * @param {Ask} question
 * @param {AbortSignal} signal
 * @returns {Promise<{answer: Answer, typed?: string}>} Never rejects.
 */
export async function ask(ctx, agent, { header, text, detail, yes_label, later_label }, signal) {
  const service = ctx.get('userQuestions');
  if (!service) return { answer: 'nobody' };
  // The card shows a description as plain text. Its own `detail` would render task names as Markdown.
  const options = [{ label: yes_label, description: detail || undefined }, { label: later_label }];
  try {
    const questions = [{ id: 'idlecompact', header, question: text, options }];
    const [{ selected, custom }] = (await service.ask({ agent, signal, questions })).answers;
    return { answer: selected.includes(yes_label) ? 'yes' : 'later', typed: custom };
  } catch (thrown) {
    return { answer: NOBODY.includes(Object(thrown).code) ? 'nobody' : 'later' };
  }
}

/**
 * @param {string} text
 * @param {'user' | 'idlecompact'} kind Whose it is. 'plugin' would leave a DSH 0.2 session unusable.
 * @returns {ChatMessage}
 */
export function message(text, kind = 'idlecompact') {
  const source = kind === 'user' ? { kind } : { kind, form: 'notice', summary: text };
  return { id: randomUUID(), role: 'user', content: [{ type: 'text', text }], source };
}
