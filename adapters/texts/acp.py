"""The sentences of the ACP proxy."""

SENTENCES: dict[str, tuple[str, str]] = {
    "acp_row": ("Compact conversation", "压缩对话"),
    "acp_waiting": (
        "Compacting. Your message will be sent as soon as that is done.",
        "正在压缩。完成后会立即发送你的消息。",
    ),
    "acp_no_compact": (
        "This agent has no /compact command, so idlecompact leaves it alone.",
        "此智能体没有 /compact 命令，idlecompact 不会干预。",
    ),
    "acp_unfinished": (
        "Your message was not sent: OpenCode answers nothing until it has finished a summary, "
        "and that keeps failing. Check the model's provider, then send it again.",
        "消息未发送：OpenCode 必须先完成摘要才会回答，而摘要一直失败。请检查模型服务后重新发送。",
    ),
    "acp_trouble": (
        "idlecompact stopped: {cause}. The agent carries on without it.",
        "idlecompact 已停止：{cause}。智能体照常运行。",
    ),
}
