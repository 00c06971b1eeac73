// A child process and timers where there is no Node: Claude Code provides both.

/**
 * @param {Claude} claude
 * @param {Installed | undefined} installed
 * @returns {Platform}
 */
export function platform({ after, process }, installed) {
  return {
    installed,

    after(ms, job) {
      const timer = after(ms, job);
      return () => timer.cancel();
    },

    spawn(argv, on) {
      const opened = process.open({ argv });
      const exit = opened.then(async ({ token }) => {
        let piece = await process.read({ token });
        for (; !('exit' in piece); piece = await process.read({ token })) on[piece.stream](piece.text);
        on.exited(piece.exit.code, piece.exit.signal);
      });
      // Claude Code aborts the read when it exits, which is no outage.
      exit.catch((error) => String(error).endsWith('aborted') || on.failed(error));

      /** @type {Promise<unknown>} */
      let last = opened;
      /** In order. A failure here shows as an exit too. @param {(child: Token) => Promise<unknown>} call */
      const queue = (call) => {
        last = last.then(async () => call({ token: (await opened).token })).catch(() => {});
      };
      return {
        write: (text) => queue((child) => process.send({ ...child, text })),
        end() {
          queue(process.end);
          return exit;
        },
        kill() {
          // Not queued: a frozen child may be holding up a write.
          opened
            .then(({ token }) =>
              process
                .signal({ token, signal: 'SIGKILL', to: 'child' })
                .finally(() => process.close({ token })),
            )
            .catch(() => {});
        },
      };
    },
  };
}
