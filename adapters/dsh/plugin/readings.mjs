// What DSH knows about a conversation, as the wire's `usage` and `tasks` events.

import { compactionService, hostSizes } from './compaction.mjs';

/**
 * @param {Context} ctx
 * @param {Agent} agent
 * @param {Route | undefined} route
 * @param {ChatMessage[]} incoming Messages about to be sent, which DSH's meter does not count yet.
 * @returns {Message & {tokens: number}}
 */
export function usage(ctx, agent, route, incoming) {
  const meter = ctx.get('tokenMeter');
  if (!meter || !route) return { type: 'usage', tokens: 0 };
  const service = compactionService(ctx, agent);
  const tokens = size(ctx, meter, agent.session);
  const added = incoming.reduce((sum, message) => sum + meter.estimateMessage(message), 0);
  return {
    type: 'usage',
    tokens: tokens > 0 ? Math.round(tokens + added) : 0,
    model: route.model || undefined,
    window: route.contextWindow,
    max_output: route.maxTokens ?? 0,
    host_limit: hostSizes(service, route).trigger,
    host_limit_max: hostSizes(service, { ...route, maxTokens: 0 }).trigger,
  };
}

/**
 * The last call's input and output as the provider counted them, plus DSH's estimate of what came since.
 * @param {Context} ctx
 * @param {Services['tokenMeter']} meter
 * @param {Session} session
 * @returns {number} 0 from a compaction to the next reply: that count is of the history that is gone.
 */
function size(ctx, meter, session) {
  const last = lastOf(session, 'assistant/message', 'compaction/summary');
  if (last?.type === 'compaction/summary') return 0;
  const running = ctx.get('sessionProjections')?.stateOf(session, 'contextPressure');
  const { pressureTokens: input = 0, sampledSurfaceTokens: then = 0, surfaceTokens: now = 0 } = running ?? {};
  // `measure` walks the whole history, so it is kept for when the provider's count is missing or too low.
  if (!last?.data.usage || input <= then) return meter.measure(session).totalTokens;
  return input + last.data.usage.outputTokens + (now - then - meter.estimateMessage(last.data.message));
}

/**
 * @template {SessionEvent['type']} T
 * @param {Session} session
 * @param {T[]} types
 */
export function lastOf(session, ...types) {
  for (let seq = session.seq - 1; seq >= 0; seq--) {
    const event = /** @type {Extract<SessionEvent, {type: T}>} */ (session.eventAt(seq));
    if (types.includes(event.type)) return event;
  }
}

/**
 * @param {Context} ctx
 * @param {{provider: string, model: string}} selection
 * @returns {Promise<Route>}
 */
export async function resolveRoute(ctx, { provider, model }) {
  const info = await ctx.get('llm')?.resolveModelInfo(provider, model);
  return { provider, model, contextWindow: info?.context?.contextWindow, maxTokens: info?.defaultMaxTokens };
}

/** @param {Agent} agent */
export function isSubagent(agent) {
  return agent.session.header.origin === 'subagent';
}

/**
 * Whether the caller waits for this agent's result and then closes it, as with a subagent or a headless run.
 * @param {Context} ctx
 * @param {Agent} agent
 */
export function isOneShot(ctx, agent) {
  return isSubagent(agent) || Boolean(ctx.get('headlessStartup'));
}

/**
 * @param {Context} ctx
 * @param {Agent} agent
 * @param {Todo[]} todos
 */
export function openTasks(ctx, agent, todos) {
  const projections = ctx.get('sessionProjections');
  const goal = ctx.get('goals')?.get(agent);
  const registry = ctx.get('jobs');
  const jobs = registry?.list(registry.events ? agent.id : agent) ?? []; // DSH 0.1 takes the agent
  const children = ctx.agents.list().filter((other) => other.session.header.parentSession === agent.id);
  return [
    ...todos.filter((todo) => todo.status !== 'completed').map((todo) => todo.content),
    ...(goal?.phase === 'active' && goal.activation === 'armed' ? [goal.objective] : []),
    ...jobs.filter((job) => job.status === 'running' || job.status === 'stopping').map((job) => job.label),
    ...children
      .filter((child) => isSubagent(child) && child.status === 'running')
      .map((child) => projections?.stateOf(child.session, 'subagent')?.identity?.label ?? child.id),
  ];
}
