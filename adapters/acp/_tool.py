"""`compact_now` as an MCP server on loopback. Every request needs its session's secret key."""

import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from idlecompact.adapters.acp._rpc import Json, line_of, parse, part

MAX_REQUEST = 2**20  # bytes
MCP_VERSION = "2025-06-18"
NO_SUCH_METHOD = -32601


class Tool:
    """`call(key, note)` gives the tool's result, and `say(name)` a sentence. Any thread calls them."""

    def __init__(self, call: Callable[[str, object], str], say: Callable[[str], str]) -> None:
        self._call, self._say = call, say
        self._keys: set[str] = set()
        self._url = ""

    def offer(self, key: str) -> Json:
        """The entry for a session's `mcpServers`."""
        self._keys.add(key)
        self._url = self._url or self._listen()
        headers = [{"name": "Authorization", "value": f"Bearer {key}"}]
        return {"type": "http", "name": "idlecompact", "url": self._url, "headers": headers}

    def _listen(self) -> str:
        tool = self

        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_: object) -> None:
                pass

            def do_GET(self) -> None:
                self.send_error(HTTPStatus.METHOD_NOT_ALLOWED)  # there is no stream of events

            def do_POST(self) -> None:
                key = self.headers.get("Authorization", "").removeprefix("Bearer ")
                length = self.headers.get("Content-Length", "")
                if key not in tool._keys:
                    return self.send_error(HTTPStatus.FORBIDDEN)
                if not length.isdecimal() or int(length) > MAX_REQUEST:
                    return self.send_error(HTTPStatus.BAD_REQUEST, f"at most {MAX_REQUEST} bytes")
                request = parse(self.rfile.read(int(length)))
                body = line_of(id=request["id"], **tool._reply(key, request)) if "id" in request else b""
                self.send_response(HTTPStatus.OK if body else HTTPStatus.ACCEPTED)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)
                return None

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(3600,), daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}/mcp"

    def _reply(self, key: str, request: Json) -> Json:
        match request.get("method"):
            case "initialize":
                about = {"serverInfo": {"name": "idlecompact", "version": "1"}, "capabilities": {"tools": {}}}
                return {"result": {"protocolVersion": MCP_VERSION, **about}}
            case "ping":
                return {"result": {}}
            case "tools/list":
                note = {"type": "string", "description": self._say("note_description")}
                schema = {"type": "object", "properties": {"note": note}}
                tool = {"name": "compact_now", "description": self._say("tool_description")}
                return {"result": {"tools": [{**tool, "inputSchema": schema}]}}
            case "tools/call":
                text = self._call(key, part(request, "params", "arguments").get("note"))
                return {"result": {"content": [{"type": "text", "text": text}]}}
        return {"error": {"code": NO_SUCH_METHOD, "message": "no such method"}}
