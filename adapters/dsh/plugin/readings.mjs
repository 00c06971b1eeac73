// What DSH knows about a conversation, as the wire's `usage` and `tasks` events.

import { compactionService, hostLimit } from './compaction.mjs';

const MAX_TASKS = 100; // with the next, keeps the event well inside the wire's line limit
const MAX_NAME = 200;

/**
 * @param {Context} ctx
 * @param {Agent} agent
 * @param {Route | undefined} selected The model that the user chose for the next request, if it differs.
 * @param {ChatMessage[]} incoming Messages about to be sent, which DSH's meter does not count yet.
 * @returns {Message}
 */
export function usage(ctx, agent, selected, incoming) {
  const { session } = agent;
  const meter = ctx.get('tokenMeter');
  const config = session.requestHeader()?.config;
  if (!meter || !config) return { type: 'usage', tokens: 0 };
  const route = selected ?? { ...config, contextWindow: session.requestContext()?.contextWindow };
  const tokens = size(ctx, meter, session);
  const added = incoming.reduce((sum, message) => sum + meter.estimateMessage(message), 0);
  return {
    type: 'usage',
    tokens: tokens > 0 ? Math.round(tokens + added) : 0,
    model: route.model || undefined,
    window: route.contextWindow,
    max_output: route.maxTokens ?? 0,
    host_limit: hostLimit(compactionService(ctx, agent), route),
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
  const last = lastReplyOrSummary(session);
  if (last?.type === 'compaction/summary') return 0;
  const running = ctx.get('sessionProjections')?.stateOf(session, 'contextPressure');
  const { pressureTokens: input = 0, sampledSurfaceTokens: then = 0, surfaceTokens: now = 0 } = running ?? {};
  // `measure` walks the whole history, so it is kept for when the provider's count is missing or too low.
  if (!last?.data.usage || input <= then) return meter.measure(session).totalTokens;
  return input + last.data.usage.outputTokens + (now - then - meter.estimateMessage(last.data.message));
}

/** @param {Session} session */
function lastReplyOrSummary(session) {
  for (let seq = session.seq - 1; seq >= 0; seq--) {
    const event = session.eventAt(seq);
    if (event.type === 'assistant/message' || event.type === 'compaction/summary') return event;
  }
}

/**
 * @param {Context} ctx
 * @param {{provider: string, model: string}} selection
 * @returns {Promise<Route>}
 */
export async function routeOf(ctx, { provider, model }) {
  const info = await ctx.get('llm')?.resolveModelInfo(provider, model);
  return { provider, model, contextWindow: info?.context?.contextWindow, maxTokens: info?.defaultMaxTokens };
}

/** @param {Agent} agent */
export function isSubagent(agent) {
  return agent.session.header.origin === 'subagent';
}

/**
 * @param {Context} ctx
 * @param {Agent} agent
 * @returns {Message}
 */
export function tasks(ctx, agent) {
  const projections = ctx.get('sessionProjections');
  const todos = projections?.stateOf(agent.session, 'todos') ?? [];
  const goal = ctx.get('goals')?.get(agent);
  const registry = ctx.get('jobs');
  const jobs = registry?.list(registry.events ? agent.id : agent) ?? []; // DSH 0.1 takes the agent
  const children = ctx.agents.list().filter((other) => other.session.header.parentSession === agent.id);
  const names = [
    ...todos.filter((todo) => todo.status !== 'completed').map((todo) => todo.content),
    ...(goal?.phase === 'active' && goal.activation === 'armed' ? [goal.objective] : []),
    ...jobs.filter((job) => job.status === 'running' || job.status === 'stopping').map((job) => job.label),
    ...children
      .filter((child) => isSubagent(child) && child.status === 'running')
      .map((child) => projections?.stateOf(child.session, 'subagent')?.identity?.label ?? child.id),
  ];
  return {
    type: 'tasks',
    open: names.slice(0, MAX_TASKS).map((name) => name.slice(0, MAX_NAME).toWellFormed()),
  };
}
