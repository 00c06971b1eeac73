// DSH's compaction service: finding it, reading its own trigger, and running it.

/**
 * @param {Context} ctx
 * @param {Agent} agent
 */
export function compactionService(ctx, agent) {
  // In the web profile each agent preset has a service of its own.
  return ctx.get('agentPresets')?.serviceFor(agent, 'compaction') ?? ctx.get('compaction');
}

/**
 * The size at which DSH compacts in mid-turn, by the formula of its `compaction-basic`; 0 if it never does.
 * @param {Compaction | undefined} service
 * @param {Route} route
 */
export function hostLimit(service, { provider, model, contextWindow, maxTokens = 0 }) {
  const config = service?.config;
  if (!config?.auto || !contextWindow) return 0;
  const own = config.modelPolicies?.find((policy) => policy.provider === provider && policy.model === model);
  const { thresholdRatio = 0, headroomTokens } = { ...config, ...own };
  const { retainTokens, retainRatio = 0 } =
    (own?.retainTokens ?? own?.retainRatio) === undefined ? config : { ...own };
  const budget = headroomTokens === undefined ? contextWindow : contextWindow - maxTokens; // DSH 0.1 reserves nothing
  const limit = Math.floor(Math.min(contextWindow * thresholdRatio, budget - (headroomTokens ?? 0)));
  return limit > Math.max(retainTokens ?? budget * retainRatio, 0) ? limit : 0;
}

/**
 * Compact under a maintenance lock that the caller holds already.
 * @param {Context} ctx
 * @param {Agent} agent
 * @param {AbortSignal} lock Aborted when DSH cancels the agent's work.
 * @param {AbortSignal} signal
 * @returns {Promise<{outcome: string, detail?: string}>} Never rejects.
 */
export async function compact(ctx, agent, lock, signal) {
  try {
    const service = compactionService(ctx, agent);
    if (!service) return { outcome: 'unavailable' };
    const { id, session, options } = agent;
    const result = await service.compactNow(
      { id, session, options, runMaintenance: (job) => job(lock) },
      signal,
    );
    return { outcome: result ? 'compacted' : 'nothing' };
  } catch (thrown) {
    const { code, cause, message } = /** @type {HostError} */ (Object(thrown));
    const detail = String(cause?.message ?? message)
      .slice(0, 500)
      .toWellFormed();
    if (code === 'busy' || code === 'cancelled') return { outcome: code };
    if (detail.startsWith('summary is not smaller')) return { outcome: 'nothing' };
    return { outcome: 'failed', detail };
  }
}
