"""A scripted model on loopback, in both protocols that DSH speaks. It records what it is sent."""

import contextlib
import json
import threading
import uuid
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SUMMARY = "The work so far, in brief."
NOTICE = "[Context usage:"


class Hold:
    """Keeps a reply back until `release()`."""

    def __init__(self):
        self._reached, self._released = threading.Event(), threading.Event()
        self.release = self._released.set

    def reached(self):
        """Wait until the request has arrived."""
        assert self._reached.wait(60), "the held request never arrived"

    def block(self):
        self._reached.set()
        self._released.wait(300)


@dataclass
class Reply:
    """One model call. With a `tool` the turn goes on; without one it ends."""

    tokens: int = 0  # the input size that the provider reports, cached tokens included
    tool: str | None = None
    args: dict = field(default_factory=dict)
    text: str = "Done."
    aside: str = ""  # said before a tool call; on DSH 0.2 only
    cached: int = 0
    output: int = 0
    error: str | None = None  # refuse the request, with HTTP 400
    hold: Hold | None = None


@dataclass
class Request:
    kind: str  # "step" or "summary"
    body: dict

    @property
    def text(self):
        """All the text of its messages, in order."""
        return "\n".join(_strings(self.body["messages"]))


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


class Script:
    """One conversation's replies to come, and its requests so far. Unscripted calls simply succeed."""

    def __init__(self):
        self.steps, self.summaries, self.requests = deque(), deque(), []

    @property
    def kinds(self):
        return [request.kind for request in self.requests]

    def reply_to(self, request):
        summary = request.kind == "summary"
        replies = self.summaries if summary else self.steps
        reply = replies.popleft() if replies else Reply(text=SUMMARY) if summary else Reply()
        self.requests.append(request)
        return reply


class Model(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts = {}
        self._expected = deque()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def expect(self, *steps):
        """The script for the next session that DSH names by itself, such as a subagent's."""
        script = Script()
        script.steps.extend(steps)
        self._expected.append(script)
        return script

    def script(self, session):
        if session not in self.scripts:
            self.scripts[session] = self._expected.popleft() if self._expected else Script()
        return self.scripts[session]

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        kind = "summary" if self.headers["x-deepseek-harness-compact"] else "step"
        reply = self.server.script(self.headers["x-deepseek-harness-session-id"]).reply_to(
            Request(kind, body)
        )
        if reply.hold:
            reply.hold.block()
        if reply.error:
            error = {"type": "invalid_request_error", "message": reply.error}
            self._send(400, "application/json", json.dumps({"type": "error", "error": error}))
        else:
            stream = _messages if self.path.endswith("/messages") else _chat_completions
            self._send(200, "text/event-stream", "".join(stream(reply)))

    def _send(self, status, content_type, text):
        data = text.encode()
        with contextlib.suppress(ConnectionError):  # DSH has aborted the request, or was killed
            self.send_response(status)
            self.send_header("content-type", content_type)
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)


def _messages(reply):
    def event(kind, **fields):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

    usage = {"input_tokens": reply.tokens - reply.cached, "cache_read_input_tokens": reply.cached}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "mock", "content": []}
    if reply.tool:
        block = {"type": "tool_use", "id": uuid.uuid4().hex, "name": reply.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.args)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}
    stop = {"stop_reason": "tool_use" if reply.tool else "end_turn"}
    yield event("message_start", message={**message, "usage": {**usage, "output_tokens": 0}})
    aside = (
        [({"type": "text", "text": ""}, {"type": "text_delta", "text": reply.aside})] if reply.aside else []
    )
    for index, (start, rest) in enumerate([*aside, (block, delta)]):
        yield event("content_block_start", index=index, content_block=start)
        yield event("content_block_delta", index=index, delta=rest)
        yield event("content_block_stop", index=index)
    yield event("message_delta", delta=stop, usage={"output_tokens": reply.output})
    yield event("message_stop")


def _chat_completions(reply):
    delta = {"content": reply.text}
    if reply.tool:
        function = {"name": reply.tool, "arguments": json.dumps(reply.args)}
        delta = {
            "tool_calls": [{"index": 0, "id": uuid.uuid4().hex, "type": "function", "function": function}]
        }
    usage = {
        "prompt_tokens": reply.tokens,
        "prompt_cache_hit_tokens": reply.cached,
        "completion_tokens": reply.output,
    }
    end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if reply.tool else "stop"}
    for chunk in ({"choices": [{"index": 0, "delta": delta}]}, {"choices": [end], "usage": usage}):
        yield f"data: {json.dumps(chunk)}\n\n"
    yield "data: [DONE]\n\n"
