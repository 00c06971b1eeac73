"""The sentences of the coding agents' plugins, and of `/autocompact`."""

# The plugins need these before the engine has started, or while it is down, so they are installed with them.
INSTALLED: dict[str, tuple[str, str]] = {
    "command": (
        "Compaction at idle moments: status, now, stop, off or on",
        "空闲时压缩：status、now、stop、off 或 on",
    ),
    "starting": (
        "idlecompact is still starting. Try again in a moment.",
        "idlecompact 仍在启动，请稍后再试。",
    ),
    "outage": (
        "idlecompact stopped: {cause}. {host} carries on without it until it is back. "
        "If this lasts, run `idlecompact doctor`.",
        "idlecompact 已停止：{cause}。在它恢复之前，{host} 照常运行。如未恢复，请运行 `idlecompact doctor`。",
    ),
    "missing": (
        "idlecompact cannot start: {cause} was not found. {host} carries on without it. "
        "To install it, run `uv tool install .` or `pipx install .` in the project's folder, "
        "then `idlecompact doctor`.",
        "idlecompact 无法启动：找不到 {cause}。{host} 照常运行。"
        "请在项目目录中运行 `uv tool install .` 或 `pipx install .`，再运行 `idlecompact doctor`。",
    ),
    "after_next_turn": (
        "Compaction will run when the next turn ends: until then pi would refuse a prompt sent during it.",
        "压缩将在下一轮结束时进行：在此之前压缩，pi 会拒绝期间发送的消息。",
    ),
    "halted": ("The compaction was stopped; the history is unchanged.", "已停止压缩，历史记录未改动。"),
    "typed": (
        "Not compacted. What you typed was not sent to the model: {text}",
        "未压缩。你输入的内容没有发送给模型：{text}",
    ),
    "sdk_opt_in": (
        "idlecompact is off. Each compaction gives a program one more result message. "
        "Once yours expects that, set IDLECOMPACT_SDK=1.",
        "idlecompact 未启用。每次压缩都会多给程序一条结果消息。程序能处理它之后，请设置 IDLECOMPACT_SDK=1。",
    ),
    "no_subagent": ("Only the main conversation can be compacted this way.", "只有主对话可以这样压缩。"),
    "empty_summary": ("the model wrote an empty summary", "模型写出的摘要是空的"),
}

SENTENCES: dict[str, tuple[str, str]] = {
    **INSTALLED,
    "command_usage": (
        "Use /autocompact with status, now, stop, off or on. After now, add what the summary must keep.",
        "用法：/autocompact 后接 status、now、stop、off 或 on。now 之后可写明摘要必须保留的内容。",
    ),
    "turned_on": ("Automatic compaction is on.", "自动压缩已开启。"),
    "not_running": ("No compaction is running.", "当前没有正在进行的压缩。"),
}
