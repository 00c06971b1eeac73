"""A scripted model on loopback for the coding agents, in the three protocols that they speak.

A request is a "summary" if it has a host's own summary prompt, a "step" if it offers tools, and otherwise
an "aside", such as a request for a title. Only steps and summaries are scripted and recorded.
"""

import contextlib
import json
import threading
import uuid
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SUMMARY = "The work so far, in brief."
NOTICE = "[Context usage:"
SUMMARY_PROMPTS = (
    "detailed summary of the conversation",  # Claude Code
    "context summarization assistant",  # pi
    "CONTEXT CHECKPOINT COMPACTION",  # Codex
    "Do not mention the summary process",  # OpenCode
)


class Hold:
    """Keeps a reply back until `release()`."""

    def __init__(self):
        self._reached, self._released = threading.Event(), threading.Event()
        self.release = self._released.set

    def reached(self):
        """Wait until the request has arrived."""
        assert self._reached.wait(120), "the held request never arrived"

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
    aside: str = ""  # said before a tool call; in Anthropic's protocol only
    cached: int = 0
    output: int = 0
    error: str | None = None  # refuse the request, with HTTP 400
    hold: Hold | None = None


@dataclass
class Request:
    kind: str  # "step", "summary" or "aside"
    body: dict

    @property
    def messages(self):
        return self.body.get("messages") or self.body.get("input") or []

    @property
    def text(self):
        """All the text of its messages, in order."""
        return "\n".join(_strings(self.messages))


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


class Script:
    """One conversation's replies to come, and its requests so far. Unscripted calls simply succeed."""

    def __init__(self, summary=None):
        self._summary = summary or Reply(text=SUMMARY)
        self.steps, self.summaries, self.requests = deque(), deque(), []

    @property
    def kinds(self):
        return [request.kind for request in self.requests]

    def reply_to(self, request):
        if request.kind == "aside":
            return Reply(text="A title")
        summary = request.kind == "summary"
        replies = self.summaries if summary else self.steps
        reply = replies.popleft() if replies else self._summary if summary else Reply()
        self.requests.append(request)
        return reply


class Model(ThreadingHTTPServer):
    """Answers from `script`. Replace that between conversations, or override `reply_to`."""

    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = Script()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def reply_to(self, headers, body):
        messages = Request("", body).messages
        ends = " ".join(_strings([body.get("system"), messages[:1], messages[-2:]]))
        summary = any(prompt in ends for prompt in SUMMARY_PROMPTS)
        kind = "summary" if summary else "step" if body.get("tools") else "aside"
        return self.script.reply_to(Request(kind, body))

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        route = self.path.partition("?")[0].rpartition("/")[2]
        if route not in STREAMS:
            status, data = (200, {"input_tokens": 100}) if route == "count_tokens" else (404, {})
            self._send(status, "application/json", json.dumps(data))
            return
        reply = self.server.reply_to(self.headers, body)
        if reply.hold:
            reply.hold.block()
        if reply.error:
            error = {"type": "invalid_request_error", "message": reply.error}
            self._send(400, "application/json", json.dumps({"type": "error", "error": error}))
        else:
            self._send(200, "text/event-stream", "".join(STREAMS[route](reply, body.get("model"))))

    def _send(self, status, content_type, text):
        data = text.encode()
        with contextlib.suppress(ConnectionError):  # the host has aborted the request, or was killed
            self.send_response(status)
            self.send_header("content-type", content_type)
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)


def _event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def _messages(reply, model):
    def said(text):
        return {"type": "text", "text": ""}, {"type": "text_delta", "text": text}

    blocks = [said(reply.aside)] if reply.aside else []
    if reply.tool:
        call = {"type": "tool_use", "id": _id("toolu"), "name": reply.tool, "input": {}}
        blocks.append((call, {"type": "input_json_delta", "partial_json": json.dumps(reply.args)}))
    else:
        blocks.append(said(reply.text))
    usage = {"input_tokens": reply.tokens - reply.cached, "cache_read_input_tokens": reply.cached}
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": model, "content": []}
    yield _event("message_start", message={**message, "usage": {**usage, "output_tokens": 0}})
    for index, (start, rest) in enumerate(blocks):
        yield _event("content_block_start", index=index, content_block=start)
        yield _event("content_block_delta", index=index, delta=rest)
        yield _event("content_block_stop", index=index)
    stop = {"stop_reason": "tool_use" if reply.tool else "end_turn"}
    yield _event("message_delta", delta=stop, usage={"output_tokens": reply.output})
    yield _event("message_stop")


def _chat_completions(reply, model):
    delta = {"role": "assistant", "content": reply.text}
    if reply.tool:
        function = {"name": reply.tool, "arguments": json.dumps(reply.args)}
        call = {"index": 0, "id": _id("call"), "type": "function", "function": function}
        delta = {"role": "assistant", "tool_calls": [call]}
    usage = {
        "prompt_tokens": reply.tokens,
        "prompt_tokens_details": {"cached_tokens": reply.cached},
        "prompt_cache_hit_tokens": reply.cached,  # DeepSeek's name for it
        "completion_tokens": reply.output,
        "total_tokens": reply.tokens + reply.output,
    }
    end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if reply.tool else "stop"}
    head = {"id": _id("chatcmpl"), "object": "chat.completion.chunk", "model": model}
    for chunk in ({"choices": [{"index": 0, "delta": delta}]}, {"choices": [end], "usage": usage}):
        yield f"data: {json.dumps(head | chunk)}\n\n"
    yield "data: [DONE]\n\n"


def _responses(reply, model):
    response = {"id": _id("resp"), "object": "response", "model": model, "output": []}
    yield _event("response.created", response=response)
    if reply.tool:
        namespace, _, name = reply.tool.rpartition(".")
        item = {"type": "function_call", "id": _id("fc"), "call_id": _id("call"), "name": name}
        item |= {"arguments": json.dumps(reply.args), "namespace": namespace or None}
    else:
        item = {"type": "message", "id": _id("msg"), "role": "assistant", "content": []}
        yield _event("response.output_item.added", output_index=0, item=item)
        yield _event("response.output_text.delta", item_id=item["id"], output_index=0, delta=reply.text)
        item["content"] = [{"type": "output_text", "text": reply.text}]
    yield _event("response.output_item.done", output_index=0, item=item)
    usage = {
        "input_tokens": reply.tokens,
        "input_tokens_details": {"cached_tokens": reply.cached},
        "output_tokens": reply.output,
        "total_tokens": reply.tokens + reply.output,
    }
    yield _event("response.completed", response=response | {"output": [item], "usage": usage})


STREAMS = {"messages": _messages, "completions": _chat_completions, "responses": _responses}
