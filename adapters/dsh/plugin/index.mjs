// The DSH plugin. It tells `idlecompact serve` what DSH does and carries out the answers.
// Every decision is made there.

import { homedir } from 'node:os';
import { join } from 'node:path';
import { Engine } from '#shim/engine.mjs';
import { tool } from '#shim/link.mjs';
import { noteFor, row } from './chat.mjs';
import { Conversation } from './conversation.mjs';
import { Page } from './page.mjs';

export const name = 'idlecompact';
export const inject = ['agents', 'tools'];

/**
 * @param {Context} ctx
 * @param {Record<string, unknown>} [config] The `config` of the patch row, which the engine checks.
 */
export function apply(ctx, config) {
  /** @type {Map<string, Conversation>} */
  const conversations = new Map();
  const home = ctx.get('profileContext')?.home ?? (process.env.DSH_HOME || join(homedir(), '.dsh'));
  const state = join(home, 'storages', 'idlecompact');
  const engine = new Engine({
    host: 'DSH',
    args: ['--host', 'dsh', '--state', state, '--dsh-row', JSON.stringify(config ?? {})],
    changed() {
      for (const conversation of conversations.values()) conversation.engineChanged();
    },
  });
  if (config?.language === 'zh') engine.language = 'zh'; // for what is registered before the engine answers

  const of = (/** @type {Agent} */ agent) => {
    const conversation = conversations.get(agent.id) ?? new Conversation(ctx, agent, engine, page);
    conversations.set(agent.id, conversation);
    return conversation;
  };
  /** @type {Page} */
  const page = new Page(ctx, engine, (agent) => of(agent).view());
  const parentOf = (/** @type {Agent} */ agent) =>
    conversations.get(agent.session.header.parentSession ?? '');

  ctx.effect(() => () => {
    for (const conversation of conversations.values()) conversation.close();
    conversations.clear();
    return engine.stop();
  });

  ctx.on('agent/status', ({ agent }) => {
    of(agent).statusChanged();
    parentOf(agent)?.tasksChanged();
  });
  // First of all listeners, so that the others never see the plugin's own turn.
  ctx.on('agent/pre-step', (step, next) => of(step.agent).beforeStep(step, next), { prepend: true });
  ctx.on('agent/request', ({ agent }, next) => of(agent).beforeRequest(next), { prepend: true });
  ctx.on('agent/inbox/inserted', ({ agent, message }) => conversations.get(agent.id)?.queued(message));
  ctx.on('agent/disposed', ({ agent }) => {
    conversations.get(agent.id)?.close();
    conversations.delete(agent.id);
    parentOf(agent)?.tasksChanged();
  });
  ctx.on('session/event', (session, event) => conversations.get(session.id)?.logged(event));
  ctx.on('goal/changed', ({ agent }) => conversations.get(agent.id)?.tasksChanged());
  ctx.inject(['jobs'], ({ jobs }) => {
    jobs.events?.subscribe({ owners: 'all' }, (event) => {
      if (event.type === 'settled') conversations.get(event.job.owner ?? '')?.tasksChanged();
    });
    jobs.onJobsChanged?.((owner) => conversations.get(owner?.id ?? '')?.tasksChanged()); // DSH 0.1
  });

  ctx.tools.register({
    ...tool(engine),
    output: {
      schema: {
        type: 'object',
        properties: { ok: { type: 'boolean' }, status: { type: 'string' }, reason: { type: 'string' } },
        required: ['ok'],
        additionalProperties: false,
      },
      render: (_args, value) => [{ type: 'text', text: JSON.stringify(value) }],
    },
    async execute({ note }, { agent }) {
      const reply = await of(agent).request(note);
      if (reply?.ok) return { ok: true, status: reply.status };
      return { ok: false, reason: reply?.reason ?? 'engine-not-running' };
    },
  });

  ctx.inject(['commands'], ({ commands }) => {
    const register = () =>
      commands.register({
        name: 'autocompact',
        description: engine.say('command'),
        input: { hint: 'status | now [note] | stop | off | on' },
        handler: ({ agent, rawInput, signal }) => noteFor(signal) ?? of(agent).command(rawInput).then(row),
      });
    let unregister = register();
    page.languageChanged = () => {
      unregister();
      unregister = register();
    };
  });
}
