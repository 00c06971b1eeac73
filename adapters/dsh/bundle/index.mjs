// The plugin as a DSH bundle. Only a bundle may import DSH's schema library, which its settings form needs.

import z from '@deepseek-ai/schemastery';
import * as plugin from '../plugin/index.mjs';

export const name = 'idlecompact-bundle';

/** A field that the form can change while DSH runs. DSH 0.1 has no such fields. @param {Schema} schema */
const live = (schema) => schema.volatile?.() ?? schema;

// The engine checks every setting, these and the others. This is only what the form refuses to save.
export const Config = z.object({
  thresholdRatio: live(z.number().min(0.001).max(0.999)),
  thresholdTokens: live(z.number().min(1).step(1)),
  confirm: live(z.union(['after-task', 'always', 'never'])),
  warn: live(z.boolean()),
  enabled: live(z.boolean()),
  language: live(z.union(['en', 'zh'])),
});

/**
 * @param {Context} ctx
 * @param {Record<string, {get?(): unknown}>} config
 */
export function apply(ctx, config) {
  const start = () => {
    const row = Object.entries(config).map(([key, value]) => [key, value?.get ? value.get() : value]);
    return ctx.plugin(plugin, Object.fromEntries(row));
  };
  let running = start();
  let changes = Promise.resolve();
  ctx.on('loader/volatile-update', () => {
    const restart = async () => {
      await running.dispose();
      running = start();
    };
    changes = changes.then(restart).catch(console.error);
  });
}
