// DSH's compaction service: finding it, reading its settings, and running it.

import { short } from '#shim/link.mjs';

/**
 * @param {Context} ctx
 * @param {Agent} agent
 */
export function compactionService(ctx, agent) {
  // In the web profile each agent preset has a service of its own.
  return ctx.get('agentPresets')?.serviceFor(agent, 'compaction') ?? ctx.get('compaction');
}

/**
 * By the formulas of DSH's `compaction-basic`: the size at which it compacts in mid-turn (0 if it never
 * does), and the recent tokens that it then keeps word for word.
 * @param {Compaction | undefined} service
 * @param {Route} route
 */
export function hostSizes(service, { provider, model, contextWindow = 0, maxTokens = 0 }) {
  const config = service?.config ?? {};
  const own = config.modelPolicies?.find((policy) => policy.provider === provider && policy.model === model);
  const { thresholdRatio = 0, headroomTokens } = { ...config, ...own };
  const { retainTokens, retainRatio = 0 } =
    (own?.retainTokens ?? own?.retainRatio) === undefined ? config : { ...own };
  const budget = headroomTokens === undefined ? contextWindow : contextWindow - maxTokens; // DSH 0.1 reserves nothing
  const limit = Math.floor(Math.min(contextWindow * thresholdRatio, budget - (headroomTokens ?? 0)));
  const tail = Math.max(retainTokens ?? budget * retainRatio, 0);
  return { trigger: config.auto && limit > tail ? limit : 0, tail };
}

/**
 * The first and last message to summarise: all but the system prompt and DSH's own tail. DSH sizes that for
 * a full window, so here it is also held to a quarter of the context, or an early compaction would free nothing.
 * @param {Session} session
 * @param {Measurement} measurement
 * @param {number} tail
 * @returns {[number, number] | undefined}
 */
function region(session, { nodes, totalTokens }, tail) {
  const history = nodes.slice(nodes[0] && session.eventAt(nodes[0].seq).type === 'system/message' ? 1 : 0);
  const most = Math.min(totalTokens / 4, history.reduce((sum, node) => sum + node.tokens, 0) * 0.75);
  let [cut, kept, unmatched] = [0, 0, 0];
  for (let index = history.length - 1; index > 0; index--) {
    kept += history[index].tokens;
    if (cut && kept > most) break;
    const { type, data } = session.eventAt(history[index].seq);
    if (type === 'tool/result') unmatched++;
    if (type === 'assistant/message') unmatched -= data.message.content.filter(isCall).length;
    if (unmatched) continue; // never between a tool call and its result
    cut = index;
    if (kept >= tail) break;
  }
  return cut ? [history[0].seq, history[cut - 1].seq] : undefined;
}

/** @param {{type: string}} block */
const isCall = (block) => block.type === 'tool-call';

/**
 * Compact inside the turn that has just opened.
 * @param {Context} ctx
 * @param {Step} step
 * @param {AbortSignal} signal
 * @param {string} [note] For the summariser.
 * @returns {Promise<Outcome>} Never rejects.
 */
export async function compact(ctx, { agent, signal: turn }, signal, note) {
  const { session } = agent;
  let unlisten;
  try {
    signal.throwIfAborted();
    const [service, meter] = [compactionService(ctx, agent), ctx.get('tokenMeter')];
    if (!service || !meter) return { outcome: 'unavailable' };
    const route = routeOf(session);
    const range = route && region(session, meter.measure(session), hostSizes(service, route).tail);
    if (!range) return { outcome: 'nothing' };
    unlisten = ctx.on('llm/stream', ({ purpose, sessionId, messages }, next) => {
      const instruction = note && purpose === 'compaction' && sessionId === session.id && messages.pop();
      if (note && instruction)
        messages.push({ ...instruction, content: [...instruction.content, { type: 'text', text: note }] });
      return next();
    });
    await service.compactRegion(...range, agent, AbortSignal.any([signal, turn]));
    return { outcome: 'compacted' };
  } catch (thrown) {
    const { code, message } = Object(thrown);
    if (turn.aborted) return { outcome: 'cancelled' };
    if (code === 'busy') return { outcome: 'busy' };
    if (String(message).startsWith('summary is not smaller')) return { outcome: 'nothing' };
    return { outcome: 'failed', detail: short(message) };
  } finally {
    unlisten?.();
  }
}

/**
 * The model of the last request.
 * @param {Session} session
 * @returns {Route | undefined}
 */
export function routeOf(session) {
  const config = session.requestHeader()?.config;
  return config && { ...config, contextWindow: session.requestContext()?.contextWindow };
}
