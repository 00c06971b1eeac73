"""The model's tools."""

from collections.abc import Callable
from typing import Any

from pydantic_ai import FunctionToolset, RunContext, Tool
from pydantic_ai.toolsets import ToolsetTool

from idlecompact.adapters.history.tools import specs
from idlecompact.adapters.pydantic_ai._dialect import NAME
from idlecompact.fsm.policy import Language


class Tools(FunctionToolset[Any]):
    """Prepared once, where the host would do it for every step."""

    _prepared: dict[str, ToolsetTool[Any]] | None = None

    def __init__(self, use: Callable[..., Any], language: Language) -> None:
        super().__init__([Tool.from_schema(use, *spec, takes_ctx=True) for spec in specs(language)], id=NAME)

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        self._prepared = self._prepared or await super().get_tools(ctx)
        return self._prepared.copy()
