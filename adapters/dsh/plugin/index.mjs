// The DSH plugin. It tells `idlecompact serve` what DSH does and carries out the answers.
// Every decision is made there.

import { noteFor, row } from './chat.mjs';
import { Conversation } from './conversation.mjs';
import { Engine, installed } from './engine.mjs';
import { say } from './texts.mjs';

export const name = 'idlecompact';
export const inject = ['agents', 'tools'];

/**
 * @param {Context} ctx
 * @param {Record<string, unknown>} [config] The `config` of the patch row, which the engine checks.
 */
export function apply(ctx, config) {
  /** @type {Map<string, Conversation>} */
  const conversations = new Map();
  const language = config?.language === 'zh' ? 'zh' : 'en';
  const engine = new Engine(config ?? {}, language, () => {
    for (const conversation of conversations.values()) conversation.engineChanged();
  });

  /** A conversation is followed from its first turn or command, so just viewing it compacts nothing. */
  const of = (/** @type {Agent} */ agent) => {
    const conversation = conversations.get(agent.id) ?? new Conversation(ctx, agent, engine);
    conversations.set(agent.id, conversation);
    return conversation;
  };

  ctx.effect(() => () => {
    for (const conversation of conversations.values()) conversation.close();
    conversations.clear();
    return engine.stop();
  });

  ctx.on('agent/status', ({ agent }) => {
    of(agent).statusChanged();
    conversations.get(agent.session.header.parentSession ?? '')?.tasksChanged();
  });
  ctx.on('agent/pre-step', async (step, next) => of(step.agent).beforeStep(step, await next()));
  ctx.on('agent/disposed', ({ agent }) => {
    conversations.get(agent.id)?.close();
    conversations.delete(agent.id);
    conversations.get(agent.session.header.parentSession ?? '')?.tasksChanged();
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
    name: 'compact_now',
    description: installed()?.toolDescription?.[language] ?? say(language, 'command'),
    parameters: { type: 'object', properties: {}, additionalProperties: false },
    output: {
      schema: {
        type: 'object',
        properties: { ok: { type: 'boolean' }, status: { type: 'string' }, reason: { type: 'string' } },
        required: ['ok'],
        additionalProperties: false,
      },
      render: (_args, value) => [{ type: 'text', text: JSON.stringify(value) }],
    },
    async execute(_args, { agent }) {
      const reply = await of(agent).request('model');
      if (reply?.ok) return { ok: true, status: reply.status };
      return { ok: false, reason: reply?.reason ?? 'engine-not-running' };
    },
  });

  ctx.inject(['commands'], ({ commands }) => {
    commands.register({
      name: 'autocompact',
      description: say(language, 'command'),
      input: { hint: 'status | now | off | on' },
      handler: ({ agent, rawInput, signal }) =>
        noteFor(signal) ?? command(agent, rawInput.trim().toLowerCase()),
    });
  });

  /**
   * @param {Agent} agent
   * @param {string} word
   * @returns {Promise<CommandResult>}
   */
  async function command(agent, word) {
    /** @type {{ok?: boolean, text?: string} | undefined} */
    let reply;
    if (word === '' || word === 'status') reply = await of(agent).status();
    else if (word === 'on' || word === 'off') reply = await of(agent).status({ enabled: word === 'on' });
    else if (word === 'now') reply = await of(agent).request('user');
    else return row(say(engine.language, 'usage'), false);
    if (!reply?.text) return row(engine.outage?.text ?? say(engine.language, 'starting'), false);
    return row(reply.text, reply.ok);
  }
}
