"""Checks that refuse a bad value by name. Events, settings and stored snapshots share them."""

import difflib
import reprlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

import attrs

MAX_COUNT = 10**10
MAX_SECONDS = 10**11  # a Unix time in milliseconds is larger

Check: TypeAlias = Callable[[object, "attrs.Attribute[Any]", Any], None]
T = TypeVar("T")


class InvalidInput(ValueError):
    """A setting, event or snapshot was refused. The message names the cause."""


def invalid(name: str, value: object, wanted: str, hint: str = "") -> InvalidInput:
    huge = isinstance(value, int) and value.bit_length() > 128  # repr() refuses the largest
    return InvalidInput(
        f"{name} must be {wanted}, not {'a huge number' if huge else reprlib.repr(value)}{hint}"
    )


def unknown(kind: str, name: object, known: Iterable[str]) -> InvalidInput:
    """The error for a name that is not known, with the nearest one that is."""
    names = sorted(known)
    near = difflib.get_close_matches(str(name)[:100], names, n=1)
    hint = f"did you mean {near[0]!r}?" if near else f"known: {', '.join(names)}"
    return InvalidInput(f"unknown {kind} {reprlib.repr(name)}; {hint}")


def build(cls: type[T], values: object, kind: str) -> T:
    """Make an attrs class from outside data. `kind` says what its keys are, for the error."""
    if not isinstance(values, dict | Mapping):
        raise invalid(f"the {kind}s", values, "an object")
    try:
        return cls(**values)
    except TypeError:
        fields = attrs.fields_dict(cls)  # type: ignore[arg-type]  # no bound says "an attrs class"
        for name in values:
            if name not in fields:
                raise unknown(kind, name, fields) from None
        missing = [name for name, f in fields.items() if f.default is attrs.NOTHING and name not in values]
        raise InvalidInput(f"missing {kind} {', '.join(map(repr, missing))}") from None


def count(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
    if type(value) is not int or not 0 <= value <= MAX_COUNT:
        raise invalid(field.name, value, f"a whole number from 0 to {MAX_COUNT:,}")


def seconds(_: object, field: "attrs.Attribute[Any]", value: Any) -> None:
    if not is_number(value) or not 0 <= value <= MAX_SECONDS:
        raise invalid(field.name, value, f"a number of seconds from 0 to {MAX_SECONDS:,}")


def positive(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
    if value == 0:
        raise invalid(field.name, value, "more than 0")


def ratio(_: object, field: "attrs.Attribute[Any]", value: Any) -> None:
    if not is_number(value) or not 0 < value <= 1:
        hint = f"; did you mean {value / 100:g}?" if is_number(value) and 1 < value <= 100 else ""
        raise invalid(field.name, value, "a number above 0 and at most 1", hint)


def flag(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
    if type(value) is not bool:
        raise invalid(field.name, value, "true or false")


def text(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
    if not isinstance(value, str):
        raise invalid(field.name, value, "a string")


def names(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
    if not isinstance(value, tuple) or not all(isinstance(name, str) for name in value):
        raise invalid(field.name, value, "a list of strings")


def one_of(*choices: str) -> Check:
    def check(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
        if value not in choices:
            raise invalid(field.name, value, f"one of {', '.join(map(repr, choices))}")

    return check


def optional(*checks: Check) -> Check:
    def check(owner: object, field: "attrs.Attribute[Any]", value: object) -> None:
        if value is not None:
            for each in checks:
                each(owner, field, value)

    return check


def is_number(value: object) -> bool:
    return isinstance(value, (float, int)) and type(value) is not bool


def as_tuple(value: list[str] | tuple[str, ...]) -> tuple[str, ...]:
    """Freeze a list. Anything else is left for `names` to refuse, so a string is not split into letters."""
    return tuple(value) if isinstance(value, list) else value
