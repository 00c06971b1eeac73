"""The sentences of the DSH plugin."""

# These are installed with the plugin, whose page shows them without asking the engine.
INSTALLED: dict[str, tuple[str, str]] = {
    "dsh_compacting": ("Compacting the context, at {tokens} tokens…", "正在压缩上下文（{tokens} 个 token）…"),
    "dsh_compacted": ("The context was compacted.", "上下文已压缩。"),
    "dsh_failed": (
        "Compaction failed: {cause}\nThe history is unchanged.",
        "压缩失败：{cause}\n历史记录未改动。",
    ),
    "dsh_timeout": ("Compaction timed out; the history is unchanged.", "压缩超时，历史记录未改动。"),
    "dsh_prompt": ("The compaction was stopped for your message.", "已为你的消息停止压缩。"),
    "dsh_stopped": ("The compaction was stopped; the history is unchanged.", "已停止压缩，历史记录未改动。"),
    "dsh_note": ("The summary must keep this: {note}", "摘要必须保留以下内容：{note}"),
    "dsh_threshold": ("Threshold: {share}.", "阈值：{share}。"),
    "dsh_open": ("Still open:", "尚未完成："),
    # The settings form: a label, then a hint.
    "dsh_thresholdRatio": (
        "Threshold\nThe share of the window above which to compact, such as 0.75. Blank: chosen for you.",
        "阈值\n上下文超过窗口的这个比例时压缩，例如 0.75。留空则自动选择。",
    ),
    "dsh_thresholdTokens": (
        "Threshold in tokens\nWith both thresholds set, the lower counts.",
        "阈值（token 数）\n两个阈值都设置时，以较低者为准。",
    ),
    "dsh_confirm": (
        "Ask first\nafter-task (the default), always or never.",
        "压缩前询问\nafter-task（任务结束后，默认）、always（总是）或 never（从不）。",
    ),
    "dsh_warn": ("Warn\ntrue (the default) or false.", "提醒\ntrue（默认）或 false。"),
    "dsh_enabled": (
        "Compact automatically\ntrue (the default) or false.",
        "自动压缩\ntrue（默认）或 false。",
    ),
    "dsh_language": ("Language\nen or zh. Blank: as DSH.", "语言\nen 或 zh。留空则跟随 DSH。"),
    "dsh_save": ("Save", "保存"),
    "dsh_reset": ("Reset to default", "恢复默认"),
    "dsh_overridden": ("Overridden", "已覆盖"),
    "dsh_refused": ("DSH did not accept these values.", "DSH 没有接受这些值。"),
    "dsh_no_form": (
        "These settings are in the idlecompact row of cordis.patch.yml, in DSH's home.",
        "这些设置位于 DSH 主目录下 cordis.patch.yml 的 idlecompact 行。",
    ),
}

SENTENCES = INSTALLED
