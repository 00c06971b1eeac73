// The Claude Code plugin. It tells `idlecompact serve` what Claude Code does and carries out the answers.
// Every decision is made there. Claude Code reads this file for calls on `$`, so all of them are here.

import { tool } from './link.mjs';
import { platform } from './platform.mjs';
import { Session } from './session.mjs';
import { Supervisor } from './supervisor.mjs';

const OUR_WORDS = /^\s*(status|now|stop|off|on)(\s|$)/i; // Claude Code's own /autocompact takes a size
const APPS = ['claude-desktop', 'claude-vscode'];
const INSTALLED = /skills.idlecompact$/; // for the user; anywhere else, a program has asked for it

/** @param {ClaudeOn} on */
export function register(on) {
  /** @type {(() => Promise<Session>) | undefined} */
  let open;
  /** @type {Promise<Session> | undefined} Opened on first use: no `session.start` follows /clear or /resume. */
  let opening;
  /** @type {Session | undefined} */
  let session;
  const current = () => {
    opening ??= open?.();
    return opening;
  };

  on('session.start', async ($, e, next) => {
    const installed = await $.fs
      .read(`${$.plugin.root}/engine.json`)
      .then(JSON.parse)
      .catch(() => undefined); // reported when the child is started
    // To a program, our compaction is one more result, which it would take for the answer to its next prompt.
    const person = e.isInteractive || APPS.includes((await $.env.get('CLAUDE_CODE_ENTRYPOINT')) ?? '');
    if (!person && (await $.env.get('IDLECOMPACT_SDK')) !== '1') {
      if (!INSTALLED.test($.plugin.root)) $.ui.log(installed?.texts.en.sdk_opt_in);
      return next(e);
    }
    /** @type {Claude} */
    const claude = {
      interactive: person,
      after: (ms, job) => $.clock.after(ms, job),
      log: (text) => $.ui.log(text),
      ask: (question, options) => $.ui.ask(question, options),
      compact: (args) => $.command.run({ command: 'compact', args }),
      append: (text) => $.session.append({ message: { type: 'user', content: [{ type: 'text', text }] } }),
      model: () => $.session.model(),
      usage: (args) => $.session.usage(args),
      process: {
        open: (args) => $.process.open(args),
        send: (args) => $.process.send(args),
        read: (args) => $.process.read(args),
        end: (args) => $.process.end(args),
        signal: (args) => $.process.signal(args),
        close: (args) => $.process.close(args),
      },
    };
    const engine = new Supervisor(platform(claude, installed), {
      host: 'Claude Code',
      args: ['--host', 'claude-code'],
      changed: () => session?.link.engineChanged(),
    });
    open = async () => {
      session = new Session(claude, engine, await $.session.id());
      return session;
    };
    const { description, parameters } = tool(engine);
    await $.tool.register({ name: 'compact_now', description, inputSchema: parameters, isDeferred: false });
    await $.command.register({ name: 'idlecompact', description: engine.say('command'), immediate: true });
    return next(e);
  });
  on('session.end', (_, e, next) => {
    session?.close();
    opening = session = undefined;
    return next(e);
  });

  on('turn.start', async (_, e, next) => {
    if (!e.agentId) await (await current())?.turnStarted();
    return next(e);
  });
  on('turn.complete', (_, e, next) => {
    if (!e.agentId) session?.turnEnded(e.isAborted);
    return next(e);
  });
  on('tool.call', { tool: 'mcp__idlecompact__compact_now' }, async (_, e, next) => {
    if (!session) return next(e);
    return { result: e.agentId ? session.engine.say('no_subagent') : await session.link.request(e.note) };
  });
  on('tool.call', { tool: ['TaskCreate', 'TaskUpdate', 'TodoWrite'] }, async (_, e, next) => {
    const answer = await next(e);
    session?.tasks.called(e, answer.result);
    return answer;
  });
  // A hook on every step would add a tenth to a quick one, so the notice waits for a tool that is slow anyway.
  on('tool.call', { tool: ['Agent', 'Bash', 'PowerShell', 'WebFetch', 'WebSearch'] }, async (_, e, next) => {
    const answer = await next(e);
    if (!e.agentId) await session?.deliverNotice();
    return answer;
  });
  on('classic.Stop', (_, e, next) => {
    session?.tasks.inBackground(e.background_tasks ?? []);
    return next(e);
  });

  on('session.compact', (_, e, next) =>
    session && !e.agentId && e.trigger !== 'precompute' ? session.compacting(e, next) : next(e),
  );
  on('command.run', { command: ['idlecompact', 'autocompact'] }, async (_, e, next) => {
    const ours = e.command === 'idlecompact' || OUR_WORDS.test(e.args);
    const reply = ours && (await (await current())?.command(e.args));
    return reply ? { text: reply.text, isTextDisplayOnly: true } : next(e);
  });
}
