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
  const added = incoming.reduce((sum, message) => sum + meter.estimateMessage(message), 0);
  return {
    type: 'usage',
    tokens: justCompacted(session) ? 0 : Math.round(meter.measure(session).totalTokens + added),
    model: route.model || undefined,
    window: route.contextWindow,
    max_output: route.maxTokens ?? 0,
    host_limit: hostLimit(compactionService(ctx, agent), route),
  };
}

/**
 * Until the next reply, DSH's meter starts from the provider's count of the history that is gone.
 * @param {Session} session
 */
function justCompacted(session) {
  for (let seq = session.seq - 1; seq >= 0; seq--) {
    const { type } = session.eventAt(seq);
    if (type === 'assistant/message' || type === 'compaction/summary') return type === 'compaction/summary';
  }
  return false;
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
  return { type: 'tasks', open: names.slice(0, MAX_TASKS).map((name) => name.slice(0, MAX_NAME).toWellFormed()) };
}
