// Times each DSH step. On the prompt "N messages" it adds that much history.

import { randomUUID } from 'node:crypto';
import { appendFileSync } from 'node:fs';

export const name = 'timer';

export function apply(ctx, { file }) {
  let began;
  const time = async ({ messages }, next) => {
    began = performance.now();
    const decision = await next();
    const length = Number(messages[0]?.content[0].text.match(/^(\d+) messages/)?.[1] ?? 0);
    const content = [{ type: 'text', text: 'A line of history. '.repeat(5) }];
    const message = () => ({ id: randomUUID(), role: 'user', content, source: { kind: 'user' } });
    return { ...decision, messages: [...decision.messages, ...Array.from({ length }, message)] };
  };
  ctx.on('agent/pre-step', time, { prepend: true });
  ctx.on('session/event', (_session, { type }) => {
    if (type === 'step/end') appendFileSync(file, `${performance.now() - began}\n`);
  });
}
