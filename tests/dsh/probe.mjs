// A test plugin that stands in for a person at the web page: it runs commands, answers questions and
// presses Stop. It talks to the rig in JSON lines on loopback, and reports each session's events.

import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { setImmediate as nextTick } from 'node:timers/promises';

export const name = 'probe';
export const inject = ['agents'];

const REPORTED = /^(turn|command|compaction)\//;

export function apply(ctx, { port }) {
  const socket = connect(port, '127.0.0.1').setNoDelay().unref();
  const send = (message) => socket.write(`${JSON.stringify(message)}\n`);
  const attended = new Set();
  const cards = new Map();
  socket.on('error', () => {});

  ctx.on(
    'session/event',
    ({ id }, { type, data }) => REPORTED.test(type) && send({ session: id, type, data }),
  );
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
      for (let round = 0; round < 3; round++) {
        await nextTick();
        await agent(id).whenIdle();
      }
    },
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

function copy(from, to) {
  if (!statSync(from).isDirectory()) return writeFileSync(to, readFileSync(from));
  mkdirSync(to, { recursive: true });
  for (const entry of readdirSync(from)) copy(`${from}/${entry}`, `${to}/${entry}`);
}
