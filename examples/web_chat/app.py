"""A chat service on two workers, with a meter, the warning and the question. It needs no key.

Run `python examples/web_chat/app.py` and open http://127.0.0.1:8000.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import FileResponse
from model import model
from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.ui.vercel_ai import VercelAIAdapter

from idlecompact import Policy
from idlecompact.adapters.pydantic_ai import IdleCompact

os.environ.update(PYDANTIC_AI_NO_VERSION_CHECK="1", PYDANTIC_AI_NO_BANNER="1")  # stay offline


class Answer(BaseModel):
    ticket: int
    yes: bool


def create_app():
    idle = IdleCompact(store=os.environ["STORE"], confirm="deferred", policy=Policy(confirm="always"))
    agent = Agent(model, capabilities=[idle])
    app = FastAPI()

    @agent.tool_plain
    def read(name: str) -> str:
        return f"A line of {name}.\n" * 800

    @app.get("/")
    async def page():
        return FileResponse(Path(__file__).with_name("page.html"))

    @app.post("/chat")
    async def chat(request: Request):
        adapter = await VercelAIAdapter.from_request(request, agent=agent)
        events = idle.announce(adapter.run_stream_native(), adapter.conversation_id)
        return adapter.streaming_response(adapter.transform_stream(events))

    @app.get("/chats/{chat}")
    async def status(chat: str):
        return await idle.astatus_data(chat)

    @app.post("/chats/{chat}/answer")
    async def answer(chat: str, given: Answer):
        return await idle.aanswer(chat, given.ticket, given.yes)

    return app


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.environ.setdefault("STORE", f"sqlite:///{folder}/state.db")
        uvicorn.run("app:create_app", factory=True, workers=2, port=int(os.environ.get("PORT", 8000)))
