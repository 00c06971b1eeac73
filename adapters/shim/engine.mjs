// The engine for a host that runs on Node.

import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { log } from './log.mjs';
import { Supervisor } from './supervisor.mjs';

export { now } from './supervisor.mjs';

/** @returns {Installed | undefined} What `idlecompact install` wrote beside this file. */
export function installed() {
  try {
    return JSON.parse(readFileSync(new URL('engine.json', import.meta.url), 'utf8'));
  } catch {
    return undefined; // reported when the child is started
  }
}

/** @type {Platform} */
const node = {
  get installed() {
    return installed(); // afresh, so that a repaired install needs no restart
  },

  after(ms, job) {
    // If it was the host that stalled, a reply may be in the pipe: `setImmediate` reads that first.
    /** @type {NodeJS.Immediate | undefined} */
    let due;
    const timer = setTimeout(() => {
      due = setImmediate(job);
    }, ms).unref();
    return () => {
      clearTimeout(timer);
      clearImmediate(due);
    };
  },

  spawn([program, ...args], on) {
    const child = spawn(program, args, {
      detached: process.platform !== 'win32', // Ctrl-C is for the host; the child follows when its input ends
      windowsHide: true,
    });
    child.on('error', on.failed).on('close', on.exited);
    child.stdin.on('error', () => {}); // a broken pipe is followed by 'close'
    child.stdout.setEncoding('utf8').on('data', on.stdout);
    child.stderr.setEncoding('utf8').on('data', on.stderr);
    return {
      write: (text) => child.stdin.write(text),
      end: () => new Promise((resolve) => child.once('exit', resolve).stdin.end()),
      kill: () => child.kill('SIGKILL'),
    };
  },
};

export class Engine extends Supervisor {
  /** @param {EngineOptions} options */
  constructor(options) {
    super(node, { ...options, log: options.log ?? log });
  }
}
