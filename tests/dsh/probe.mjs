// A test plugin that stands in for a person at the web page: it runs commands, answers questions and
// presses Stop. It talks to the rig in JSON lines on loopback, and reports each session's events.

import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { setImmediate as nextTick } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';

export const name = 'probe';
export const inject = ['agents'];

const REPORTED = /^(turn|command|compaction|todo)\/|^step\/start/;

export async function apply(ctx, { port, shim }) {
  const engine = await watch(shim);
  const socket = connect(port, '127.0.0.1').setNoDelay().unref();
  const send = (message) => socket.write(`${JSON.stringify(message)}\n`);
  const attended = new Set();
  const cards = new Map();
  socket.on('error', () => {});

  ctx.on(
    'session/event',
    ({ id }, { type, data }) => REPORTED.test(type) && send({ session: id, type, data }),
  );
  ctx.on('agent/status', ({ agent, status }) => send({ session: agent.id, type: 'status', data: status }));
  ctx.on('user-questions/request', ({ agent: { id }, questions, signal }, next) => {
    if (!attended.has(id)) return next();
    send({ session: id, type: 'asked', data: questions[0] });
    return new Promise((resolve, reject) => {
      cards.set(id, (answer) => resolve({ answers: [{ id: questions[0].id, ...answer }] }));
      signal.addEventListener('abort', () => {
        send({ session: id, type: 'withdrawn', data: {} });
        reject(signal.reason);
      });
    });
  });

  const agent = (id) => ctx.agents.get(id);
  const methods = {
    attend: (id) => void attended.add(id),
    answer: (id, answer) => cards.get(id)(answer),
    cancel: (id) => agent(id).cancel({ kind: 'user' }, { keepInbox: true }),
    select: (id, model) =>
      void agent(id).session.append('model/selection', { provider: 'deepseek-official', model }),
    command: async (id, line) =>
      (await ctx.get('commands').execute(agent(id), line, [], new AbortController().signal)).result,
    async settle(id) {
      for (let quiet = 0; quiet < 3; ) {
        await nextTick();
        quiet = engine.pending.size || agent(id).status === 'running' ? 0 : quiet + 1;
        await Promise.all([...engine.pending, agent(id).whenIdle()]);
      }
    },
    async state(id) {
      await engine.current?.started;
      return (await engine.current?.send({ conversation: id, type: 'status' }))?.state;
    },
    queue: (id) => agent(id).inbox.nextTurn.map((message) => message.content[0].text),
    todos: (id) => ctx.get('sessionProjections').stateOf(agent(id).session, 'todos'),
    inject: (id, kind) =>
      agent(id).inject({
        id: randomUUID(),
        role: 'user',
        content: [{ type: 'text', text: kind }],
        source: { kind },
      }),
    measure: (id) => ctx.get('tokenMeter').measure(agent(id).session).totalTokens,
    flush: async (id) => void (await ctx.get('sessions').flush(agent(id).session)),
    workspace: async (path) => void (await ctx.get('workspaceRegistry').create(path)),
    copy, // out of the executable's own file system
  };

  createInterface(socket)
    .on('error', () => {})
    .on('line', async (line) => {
      const { id, method, params } = JSON.parse(line);
      try {
        send({ id, result: (await methods[method](...params)) ?? null });
      } catch (error) {
        send({ id, error: String(error.stack) });
      }
    });
}

/** Keeps track of the requests that the plugin's engine has yet to answer, so that a test can wait for them. */
async function watch(file) {
  const engine = { pending: new Set(), current: undefined };
  if (!existsSync(file)) return engine;
  const { prototype } = (await import(pathToFileURL(file))).Engine;
  const { send } = prototype;
  prototype.send = function (request) {
    const reply = send.call(this, request);
    engine.current = this;
    engine.pending.add(reply);
    reply.then(() => engine.pending.delete(reply));
    return reply;
  };
  return engine;
}

function copy(from, to) {
  if (!statSync(from).isDirectory()) return writeFileSync(to, readFileSync(from));
  mkdirSync(to, { recursive: true });
  for (const entry of readdirSync(from)) copy(`${from}/${entry}`, `${to}/${entry}`);
}
