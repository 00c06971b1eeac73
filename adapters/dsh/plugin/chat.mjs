// What the user and the model are shown: a row in Chat, the question card, the model's notice.

import { randomUUID } from 'node:crypto';

const NOBODY = ['NO_PROVIDER', 'DELEGATED_CALLER'];

/** @type {WeakMap<AbortSignal, CommandResult>} */
const notes = new WeakMap();

/**
 * A plugin's one way to put a row in Chat that the model does not see is to run its own command.
 * @param {Context} ctx
 * @param {Agent} agent
 * @param {string} text
 */
export async function show(ctx, agent, text) {
  const { signal } = new AbortController();
  notes.set(signal, { kind: 'success', text });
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
  const options = [{ label: yes_label }, { label: later_label }];
  try {
    const questions = [{ id: 'idlecompact', header, question: text, detail: literal(detail), options }];
    const [{ selected, custom }] = (await service.ask({ agent, signal, questions })).answers;
    return selected.includes(yes_label) ? { answer: 'yes' } : { answer: 'later', typed: custom };
  } catch (thrown) {
    return { answer: NOBODY.includes(Object(thrown).code) ? 'nobody' : 'later' };
  }
}

/**
 * The card renders its detail as Markdown, and task names are the model's words. Character references
 * keep the markup inert; an invisible word joiner keeps a bare address from becoming a link.
 * @param {string} text
 */
function literal(text) {
  return text
    .replace(/[\\`*_~[\]<>&$|#!]/g, (mark) => `&#${mark.charCodeAt(0)};`)
    .replace(/:(?=\/\/)|@|www(?=\.)/gi, '$&\u2060');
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
