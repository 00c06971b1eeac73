// Lowers a request's output cap when the engine says so, which moves DSH's own trigger up (see trigger.py).

import { resolveRoute } from './readings.mjs';

/**
 * DSH carries a cap over to the next request, so the one that it replaced is kept, across reloads too.
 * @type {WeakMap<Agent, {own: number | undefined, lowered: number}>}
 */
const caps = new WeakMap();

/**
 * The route as it would be without us.
 * @param {Agent} agent
 * @param {Route} route
 */
export function uncapped(agent, route) {
  const cap = caps.get(agent);
  return cap && route.maxTokens === cap.lowered ? { ...route, maxTokens: cap.own } : route;
}

/**
 * @param {Context} ctx
 * @param {Agent} agent
 * @param {Route} request
 * @param {number} [lowered] Without it, the model's own cap comes back.
 * @returns {Promise<Route>}
 */
export async function capped(ctx, agent, request, lowered) {
  const plain = uncapped(agent, request);
  if (!lowered) return plain;
  const own = plain.maxTokens ?? (await resolveRoute(ctx, plain)).maxTokens;
  if (!own || own <= lowered) return plain;
  caps.set(agent, { own, lowered });
  return { ...request, maxTokens: lowered };
}
