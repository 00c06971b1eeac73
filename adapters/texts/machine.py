"""The sentences of the machine's actions and status."""

SENTENCES: dict[str, tuple[str, str]] = {
    "size": ("{tokens:,} tokens", "{tokens:,} 个 token"),
    "size_of_window": (
        "{tokens:,} of {window:,} tokens ({share:.0%})",
        "{tokens:,} / {window:,} 个 token（{share:.0%}）",
    ),
    "warn": ("The context is at {size}.", "上下文已用 {size}。"),
    "plan_now": ("Compacting now.", "正在压缩。"),
    "plan_turn": ("Compaction will follow this turn.", "本轮结束后会压缩。"),
    "plan_next-turn": ("Compaction will follow the next turn.", "下一轮结束后会压缩。"),
    "plan_retry": ("Compaction will be tried again shortly.", "稍后会重试压缩。"),
    "plan_tasks": ("Compaction will wait until the open tasks are done.", "压缩会等到未完成的任务做完。"),
    "plan_question": ("Compaction needs your yes first.", "压缩前需要你确认。"),
    "plan_room": ("This turn will pause to make room.", "本轮会暂停片刻以腾出空间。"),
    "notice": (
        "[Context usage: {size}. This is handled automatically; carry on as usual.]",
        "[上下文用量：{size}。系统会自动处理，照常继续即可。]",
    ),
    "tool_description": (
        "Schedule a compaction: once this turn has ended, the conversation so far is replaced by a summary. "
        "Call it at the end of a piece of work, when the details are no longer needed. "
        "It returns at once and does not interrupt you. Once is enough.",
        "安排一次压缩：本轮结束后，此前的对话会被替换为摘要。请在一项工作完成、不再需要其细节时调用。"
        "它会立即返回，不会打断你。调用一次即可。",
    ),
    "note_description": (
        "Optional: what the summary must keep, in a few sentences.",
        "可选：摘要必须保留的内容，用几句话说明。",
    ),
    # The question.
    "header": ("Context", "上下文"),
    "question": ("Compact the conversation now?", "现在压缩对话吗？"),
    "saving": (
        "Now {tokens:,} tokens; about {after:,} afterwards, saving about {saving:,} ({share:.0%}).",
        "当前 {tokens:,} 个 token，压缩后约 {after:,} 个，约节省 {saving:,} 个（{share:.0%}）。",
    ),
    "open_tasks": ("Still open: {tasks}.", "尚未完成：{tasks}。"),
    "more_tasks": ("and {count} more", "另有 {count} 项"),
    "yes_label": ("Compact", "压缩"),
    "later_label": ("Later", "稍后"),
    # Replies to a request.
    "scheduled": ("Compaction is scheduled for the next idle moment.", "已安排在下次空闲时压缩。"),
    "already-scheduled": ("Compaction is already scheduled.", "压缩已经安排过了。"),
    "no-compaction-service": ("This host has no compaction service.", "当前环境没有压缩服务。"),
    "no-new-usage": ("Nothing is new since the last compaction.", "上次压缩之后没有新内容。"),
    "stopped-by-failures": ("Compaction has stopped for now after failures.", "压缩多次失败，已暂停。"),
    "note-too-long": (
        "Not scheduled: the note may have at most 2,000 characters.",
        "未安排压缩：备注最多 2,000 个字符。",
    ),
    # Reports.
    "failed": ("Compaction failed, and will be tried again.", "压缩失败，稍后会重试。"),
    "compacted": ("The context was compacted.", "上下文已压缩。"),
    "compacted_sizes": (
        "The context was compacted from {tokens:,} to {after:,} tokens.",
        "上下文已从 {tokens:,} 个 token 压缩到 {after:,} 个。",
    ),
    "nothing": (
        "Compacting would free nothing; the history is unchanged.",
        "压缩无法腾出空间，历史记录未改动。",
    ),
    "unavailable": (
        "The context cannot be compacted: no service does it here.",
        "无法压缩：当前环境没有压缩服务。",
    ),
    "stopped": (
        "Compaction keeps failing; the history is unchanged. It will be tried again as the context grows.",
        "压缩多次失败，历史记录未改动。上下文继续增长后会再试。",
    ),
    "no_window": (
        "The size of the context window is not known. Give the window, or set threshold_tokens.",
        "不知道上下文窗口的大小。请提供窗口大小，或设置 threshold_tokens。",
    ),
    # The status.
    "status_size": ("Context: {size}.", "上下文：{size}。"),
    "unmeasured": ("The context is not measured yet.", "上下文尚未测量。"),
    "state_normal": ("Under the threshold", "未到阈值"),
    "state_warned": ("On hold", "暂不压缩"),
    "state_pending-task": ("Waiting for the work to end", "等待工作结束"),
    "state_awaiting-confirmation": ("Waiting for your answer", "等待你的回答"),
    "state_scheduled": ("Compaction planned", "已安排压缩"),
    "state_compacting": ("Compacting", "正在压缩"),
    "status_trimmed": (
        "The tool output of earlier turns is left out until the next compaction.",
        "下次压缩之前，先前各轮的工具输出暂不发送。",
    ),
    "threshold": ("Threshold: {size}, {why}.", "阈值：{size}，{why}。"),
    "why_setting": ("as you set it", "由你设置"),
    "why_window": ("the default", "默认值"),
    "why_output": (
        "80% of the {ceiling:,} left after room for the model's output",
        "即为模型输出预留空间后剩余 {ceiling:,} 的 80%",
    ),
    "why_host": (
        "80% of the {ceiling:,} at which the host compacts in mid-turn",
        "即宿主在对话中途自行压缩的触发点 {ceiling:,} 的 80%",
    ),
    "ignored": (
        "Your threshold of {ignored:,} is not used, because it is not under {ceiling:,}.",
        "你设置的阈值 {ignored:,} 未被采用，因为它不低于 {ceiling:,}。",
    ),
    "off": ("Automatic compaction is off.", "自动压缩已关闭。"),
    "hold_later": ("Put off until the context has grown.", "已推迟，等上下文增长后再询问。"),
    "hold_floor": (
        "The last compaction left it this large, so the next waits for growth.",
        "上次压缩后仍有这么大，下次压缩会等到上下文再增长。",
    ),
}
