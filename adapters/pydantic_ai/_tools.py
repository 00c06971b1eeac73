"""The model's tools."""

from collections.abc import Callable
from typing import Any

from pydantic_ai import FunctionToolset, RunContext, Tool
from pydantic_ai.toolsets import ToolsetTool

from idlecompact.adapters.history.view import READ_TOOL
from idlecompact.adapters.pydantic_ai._dialect import NAME
from idlecompact.adapters.texts import say
from idlecompact.fsm.policy import Language


class Tools(FunctionToolset[Any]):
    """Prepared once. The host would do it for every step, at more than all our hooks cost."""

    _prepared: dict[str, ToolsetTool[Any]] | None = None

    def __init__(self, compact_now: Callable[..., Any], read: Callable[..., Any], language: Language) -> None:
        def tool(function: Callable[..., Any], name: str, about: str, **arguments: str) -> Tool[Any]:
            made = Tool(function, takes_ctx=True, name=name, description=say(language, about))
            for argument, sentence in arguments.items():
                made.function_schema.json_schema["properties"][argument]["description"] = say(
                    language, sentence
                )
            return made

        tools = [
            tool(compact_now, "compact_now", "tool_description", note="note_description"),
            tool(read, READ_TOOL, "read_description", id="read_id", page="read_page"),
        ]
        super().__init__(tools, id=NAME)

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        self._prepared = self._prepared or await super().get_tools(ctx)
        return self._prepared.copy()
