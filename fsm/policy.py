"""The settings of one conversation."""

from typing import Literal, TypedDict, get_args

from attrs import field, frozen

from idlecompact.fsm.checks import build, count, flag, one_of, optional, positive, ratio, seconds

Confirm = Literal["after-task", "always", "never"]
Language = Literal["en", "zh"]


@frozen(kw_only=True)
class Policy:
    """Times are in seconds. With no threshold set, `marks` picks one."""

    threshold_ratio: float | None = field(default=None, validator=optional(ratio))
    threshold_tokens: int | None = field(default=None, validator=optional(count, positive))
    warn: bool = field(default=True, validator=flag)
    warn_cooldown: float = field(default=300, validator=seconds)
    confirm: Confirm = field(default="after-task", validator=one_of(*get_args(Confirm)))
    confirm_timeout: float | None = field(default=None, validator=optional(seconds, positive))
    rescue: bool = field(default=True, validator=flag)
    compaction_timeout: float = field(default=600, validator=[seconds, positive])
    language: Language = field(default="en", validator=one_of(*get_args(Language)))
    enabled: bool = field(default=True, validator=flag)

    @classmethod
    def from_dict(cls, settings: object) -> "Policy":
        """Like `Policy(**settings)`, but an unknown key is told the nearest known one."""
        return build(cls, settings, "setting")


class Settings(TypedDict, total=False):
    """The fields of `Policy`, for functions that take them as keywords."""

    threshold_ratio: float | None
    threshold_tokens: int | None
    warn: bool
    warn_cooldown: float
    confirm: Confirm
    confirm_timeout: float | None
    rescue: bool
    compaction_timeout: float
    language: Language
    enabled: bool
