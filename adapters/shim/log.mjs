// Problems go to standard error, each once.

const MAX_REMEMBERED = 1000;

/** @type {Set<string>} */
const logged = new Set();

/** @param {unknown} problem */
export function log(problem) {
  const text = String(problem).replace(/\p{Cc}/gu, ' ');
  if (logged.has(text)) return;
  if (logged.size === MAX_REMEMBERED) logged.clear();
  logged.add(text);
  console.error(text.startsWith('idlecompact') ? text : `idlecompact: ${text}`);
}
