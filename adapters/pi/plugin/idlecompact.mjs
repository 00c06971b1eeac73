// The pi extension. It tells `idlecompact serve` what pi does and carries out the answers.
// Every decision is made there.

import { tool } from './link.mjs';
import { Session } from './session.mjs';

/** @param {Pi} pi */
export default function idlecompact(pi) {
  /** @type {Session | undefined} */
  let session;
  /** @type {string[]} */
  let tasks = [];

  // pi has no task list of its own. An extension that keeps one can send its open tasks here.
  pi.events.on('idlecompact:tasks', (open) => {
    tasks = Array.isArray(open) ? open.map(String) : [];
    session?.changed();
  });

  pi.on('session_start', (_, ctx) => {
    // `pi -p`, which is also how subagents run, ends with its turn: it has no idle moment.
    if (!ctx.hasUI || session) return;
    session = new Session(pi, ctx, () => tasks);
    const { engine, link } = session;
    pi.registerTool({
      ...tool(engine),
      label: 'compact_now',
      execute: async (_, { note }) => ({ content: [{ type: 'text', text: await link.request(note) }] }),
    });
    pi.registerCommand('autocompact', {
      description: engine.say('command'),
      async handler(text) {
        const reply = await link.command(text);
        ctx.ui.notify(reply.text, reply.ok ? 'info' : 'warning');
      },
    });
  });
  pi.on('session_shutdown', () => {
    const closing = session?.close();
    session = undefined;
    return closing;
  });

  pi.on('input', (input) => session?.prompted(input));
  pi.on('before_agent_start', () => {
    const message = session?.takeNotice();
    return message && { message };
  });
  pi.on('agent_start', () => session?.turnStarted());
  pi.on('turn_start', () => session?.changed()); // pi's "turn" is one step
  pi.on('tool_execution_end', () => {
    const message = session?.takeNotice();
    if (message) pi.sendMessage(message, { triggerTurn: false }); // joins the request that follows anyway
  });
  pi.on('agent_settled', ({ aborted }) => session?.turnEnded(aborted));
  pi.on('model_select', () => session?.changed());

  pi.on('session_before_compact', async ({ reason }) =>
    reason === 'threshold' && (await session?.vetoes()) ? { cancel: true } : undefined,
  );
  pi.on('session_compact', () => session?.compacted());
}
