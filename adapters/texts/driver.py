"""The sentences of the driver and the store."""

SENTENCES: dict[str, tuple[str, str]] = {
    "summary_refused": (
        "A summary was not used: the conversation had moved on elsewhere.",
        "有一份摘要未被使用：对话已在别处继续。",
    ),
}
