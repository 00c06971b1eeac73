"""The settings of one conversation."""

from typing import TYPE_CHECKING, Any, Literal, get_args

from attrs import field, fields_dict, frozen

from idlecompact.fsm.checks import build, count, flag, one_of, optional, positive, ratio, seconds, unknown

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

    if not TYPE_CHECKING:  # pragma: no branch - type checkers should see the fields

        def __new__(cls, /, **settings: object) -> "Policy":
            for name in settings:
                if name not in SETTINGS:
                    raise unknown("setting", name, SETTINGS)
            return object.__new__(cls)

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SETTINGS}

    @classmethod
    def from_dict(cls, settings: object) -> "Policy":
        return build(cls, settings, "setting")


SETTINGS = tuple(fields_dict(Policy))
