"""The HTTP side. Each protocol has `read`, `reply`, `stream` and `error`; every rule is the world's."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from attrs import evolve

from idlecompact.testing import Invalid, Message, ModelError, TooLong
from tests.providers.anthropic import Anthropic
from tests.providers.chat import Chat
from tests.providers.ollama import Ollama
from tests.providers.responses import Responses

_NO_THINKING = dict.fromkeys(["signed-thinking", "bound-thinking"], "this protocol signs no thinking")
_NO_SEARCH = {"searched": "this protocol has no tools on the server"}
_ANY_ORDER = {"alternate": "this provider takes any order of roles"}
LACKS = {  # for a conformance class
    "chat": _NO_THINKING | _NO_SEARCH,
    "responses": _ANY_ORDER | {"bound-thinking": "OpenAI does not bind reasoning to the past"},
    "anthropic": _ANY_ORDER,
    "ollama": _NO_THINKING | _NO_SEARCH | {"refusal": "Ollama cuts a long request instead"},
}


class Server(ThreadingHTTPServer):
    """A request is the summariser's if its model's name holds "summar", or if it offers no tools.

    `todos(open)` gives the name and arguments of a call of the host's todo tool.
    """

    def __init__(self, world, todos=lambda open: ("todos", {"open": open})):
        super().__init__(("127.0.0.1", 0), Handler)
        self.world, self.todos, self.bodies = world, todos, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.model = {"bound": "claude-opus-5-5", "signed": "claude-sonnet-4-5"}.get(
            world.thinking, "scripted"
        )
        self.protocols = {
            "/v1/chat/completions": Chat(),
            "/v1/responses": Responses(),
            "/v1/messages": Anthropic(),
            "/api/chat": Ollama(),
        }
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def play(self, protocol, body):
        self.bodies.append(body)
        messages, cuts = protocol.read(body), isinstance(protocol, Ollama)
        if tools := body.get("tools"):
            messages.insert(0, Message("system", json.dumps(tools)))
        if "summar" in body["model"] or not tools:
            return self.world.summary(messages, cuts=cuts)
        drop = "drop_block" in json.dumps(body.get("thinking"))
        response = self.world.respond(messages, cuts=cuts, drop_unbound=drop)
        if response.tool == "todos":
            name, arguments = self.todos(list(response.todos))
            return evolve(response, calls=(evolve(response.calls[0], name=name, arguments=arguments),))
        return response

    def close(self):
        self.world.release()
        self.shutdown()
        self.server_close()

    def __exit__(self, *_):
        self.close()


class Handler(BaseHTTPRequestHandler):
    """One request for each connection, so that a client may outlive its event loop."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not (protocol := self.server.protocols.get(urlsplit(self.path).path)):
            return self.send_error(404)
        try:
            response = self.server.play(protocol, body)
            reply = protocol.reply(body, response)
        except (Invalid, TooLong, ModelError) as error:
            status = 500 if isinstance(error, ModelError) else 400
            usual = isinstance(error, TooLong) and "maximum context length" in str(error)
            return self.answer(
                status, "application/json", json.dumps(protocol.error(str(error), status, usual))
            )
        if not body.get("stream", isinstance(protocol, Ollama)):
            return self.answer(200, "application/json", json.dumps(reply))
        return self.answer(200, protocol.stream_type, "".join(protocol.stream(body, reply)))

    def answer(self, status, kind, text):
        data = text.encode()
        with suppress(ConnectionError):  # the client has cancelled
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(data)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass
