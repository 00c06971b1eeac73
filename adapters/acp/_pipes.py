"""Runs the agent, and the proxy between its pipes and ours.

A thread reads each side into one queue, so neither side is ever blocked on us. One loop drains it.
"""

import queue
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import IO

from idlecompact.adapters.acp._proxy import HOST, Proxy
from idlecompact.adapters.acp._rpc import Write
from idlecompact.adapters.acp._tool import Tool
from idlecompact.adapters.wire.server import Server
from idlecompact.fsm import InvalidInput

MAX_LINE = 2**28  # bytes; a prompt may hold images

Work = Callable[[], object] | None  # None: the agent's output has ended


def run(command: Sequence[str], config: str | None = None) -> int:
    """Relay until the agent's output ends. Returns its exit code."""
    if not (program := shutil.which(command[0])):
        raise InvalidInput(f"cannot start the agent: {command[0]} was not found, or is not executable")
    agent = subprocess.Popen([program, *command[1:]], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert agent.stdin
    assert agent.stdout
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: agent.send_signal(number))
    inbox: queue.SimpleQueue[Work] = queue.SimpleQueue()

    def call_tool(key: str, note: object) -> str:
        result: Future[str] = Future()
        inbox.put(lambda: result.set_result(proxy.call_tool(key, note)))
        return result.result()

    tool = Tool(call_tool, lambda key: proxy.editor.say(key))
    server = partial(Server.for_host, HOST, file=config)
    proxy: Proxy = Proxy(_writer(sys.stdout.buffer), _writer(agent.stdin), server, tool.offer)
    # Not `sys.stdin`, whose lock a reading thread would hold while the interpreter exits.
    editor = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115 - read until we exit
    sides = (editor, proxy.from_editor, partial(_close, agent.stdin)), (agent.stdout, proxy.from_agent, None)
    for side in sides:
        threading.Thread(target=_read, args=(inbox, *side), daemon=True).start()
    try:
        while True:
            with suppress(queue.Empty):
                if (work := inbox.get(timeout=proxy.tick())) is None:
                    break
                work()
    finally:
        _close(agent.stdin)
    code = agent.wait()
    return code if code >= 0 else 128 - code


def _read(inbox: queue.SimpleQueue[Work], source: IO[bytes], take: Write, at_end: Work) -> None:
    with suppress(OSError):
        while line := source.readline(MAX_LINE + 1):
            if len(line) > MAX_LINE:
                inbox.put(_refuse)
                return
            inbox.put(partial(take, line))
    inbox.put(at_end)


def _refuse() -> None:
    raise InvalidInput(f"a message is longer than {MAX_LINE:,} bytes")


def _writer(sink: IO[bytes]) -> Write:
    def write(line: bytes) -> None:
        with suppress(OSError, ValueError):  # that side has gone, and its reader will say so
            sink.write(line)
            sink.flush()

    return write


def _close(sink: IO[bytes]) -> None:
    with suppress(OSError):
        sink.close()
