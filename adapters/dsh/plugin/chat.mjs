// What the user and the model are shown: a row in Chat, the question card, the model's notice.

import { randomUUID } from 'node:crypto';

const NOBODY = ['NO_PROVIDER', 'DELEGATED_CALLER'];

/** @type {WeakMap<AbortSignal, CommandResult>} */
const notes = new WeakMap();

/**
 * Chat cuts a row off at the end of its line, and lets it be opened only if it has a line break.
 * @param {string} text
 * @param {boolean} [ok]
 * @returns {CommandResult}
 */
export function row(text, ok = true) {
  return { kind: ok ? 'success' : 'error', text: text.replace(/(?<=\.) |(?<=。) ?(?=.)/, '\n') };
}

/**
 * A plugin's one way to put a row in Chat that the model does not see is to run its own command.
 * @param {Context} ctx
 * @param {Agent} agent
 * @param {string} text
 */
export async function show(ctx, agent, text) {
  const { signal } = new AbortController();
  notes.set(signal, row(text));
  await ctx.get('commands')?.execute(agent, '/autocompact', [], signal);
}

/**
 * The row to show, if this run of the command came from `show`.
 * @param {AbortSignal} signal
 */
export function noteFor(signal) {
  return notes.get(signal);
}

/**
 * @param {Context} ctx
 * @param {Agent} agent
 * @param {Ask} question
 * @param {AbortSignal} signal
 * @returns {Promise<{answer: string, typed?: string}>} Never rejects.
 */
export async function ask(ctx, agent, { header, text, detail, yes_label, later_label }, signal) {
  const service = ctx.get('userQuestions');
  if (!service) return { answer: 'nobody' };
  // The card shows a description as plain text. Its own `detail` would render task names as Markdown.
  const options = [{ label: yes_label, description: detail || undefined }, { label: later_label }];
  try {
    const questions = [{ id: 'idlecompact', header, question: text, options }];
    const [{ selected, custom }] = (await service.ask({ agent, signal, questions })).answers;
    return selected.includes(yes_label) ? { answer: 'yes' } : { answer: 'later', typed: custom };
  } catch (thrown) {
    return { answer: NOBODY.includes(Object(thrown).code) ? 'nobody' : 'later' };
  }
}

/**
 * @param {string} text
 * @returns {ChatMessage}
 */
export function notice(text) {
  // A `kind` of 'plugin' would leave a DSH 0.2 session unusable.
  const source = { kind: 'idlecompact', form: 'notice', summary: text };
  return { id: randomUUID(), role: 'user', content: [{ type: 'text', text }], source };
}
