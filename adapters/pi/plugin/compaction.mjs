// Runs pi's own compaction. The one private name of pi's that we use, `appendCompaction`, is here.

import { short } from './link.mjs';

// What pi adds to the model's text: a heading between the two summaries of a split turn, and lists of files.
const SPLIT = '\n\n---\n\n**Turn Context (split turn):**\n\n';
const FILES = /<(read|modified)-files>[\s\S]*?<\/\1-files>/g;

/**
 * @param {PiContext} ctx
 * @param {string | undefined} note
 * @param {AbortSignal} signal
 * @param {string} empty The error for an empty summary.
 * @returns {Promise<Outcome>}
 */
export async function compact(ctx, note, signal, empty) {
  // pi would store an empty summary in place of the history, and no hook sees a summary before it does.
  const log = ctx.sessionManager;
  const { appendCompaction } = log;
  log.appendCompaction = (summary, ...rest) => {
    const parts = summary.replace(FILES, '').split(SPLIT);
    if (!parts.every((part) => part.trim())) throw new Error(empty);
    if (signal.aborted) throw new Error('Compaction cancelled');
    return appendCompaction.call(log, summary, ...rest);
  };
  const stop = () => ctx.abort();
  signal.addEventListener('abort', stop);
  try {
    await new Promise((onComplete, onError) =>
      ctx.compact({ customInstructions: note, onComplete, onError }),
    );
    return { outcome: 'compacted' };
  } catch (error) {
    const { name, message } = Object(error);
    if (name === 'AbortError' || message === 'Compaction cancelled') return { outcome: 'cancelled' };
    if (/^(Nothing to compact|Already compacted)/.test(message)) return { outcome: 'nothing' };
    return { outcome: 'failed', detail: short(message) };
  } finally {
    signal.removeEventListener('abort', stop);
    log.appendCompaction = appendCompaction;
  }
}
