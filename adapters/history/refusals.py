"""Reads a provider's error: was the request too long, and what limit does it state?"""

import re
from collections.abc import Iterator
from typing import Literal

Verdict = Literal[
    "too-long",
    "thinking",  # it holds thinking that the provider has bound to another past
    "unknown",  # it was refused for what it holds, in words that we do not know
]

_RATE_LIMIT = re.compile(
    r"rate[ _-]?limit|per[ _](min|hour|day)|\b[TR]P[MD]\b|quota|throttl|too many requests|credit balance",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    r"context[ _]?(length|window|size)[ _]?exceeded|ContextOverflow|request_too_large"
    r"|max(imum)? (allowed )?(context|prompt|input|model) (length|tokens)"
    r"|(prompt|input) (is )?too (long|large)"
    r"|(exceed\w*|longer than|greater than) (the )?(model's |available )?context (window|limit|size|length)"
    r"|context length is only|input token count.* (exceeds|only supports)|exceeded model token limit"
    r"|input tokens (have )?exceed|too many input tokens|reduce the length of the messages",
    re.IGNORECASE,
)
_THINKING = re.compile(
    r"signature.*thinking|thinking.*(signature|bound to|cannot be modified)", re.IGNORECASE
)
_NUMBER = r"(\d[\d,]{2,}\d)(?![\d,]* \+)"  # not a term of a sum
_LIMIT = re.compile(
    rf"(?:> |n_ctx\W+|(?:context (?:length|size|window)|(?:input|model|prompt) length|limit|max input tokens)"
    rf"(?: is only| is| of|:) \(?|(?:context (?:length|size)|tokens allowed) \(|supports up to ){_NUMBER}"
    rf"|{_NUMBER} maximum",
    re.IGNORECASE,
)


def judge(error: BaseException) -> Verdict | None:
    """`None` for any error that a shorter or plainer request would not cure, such as a rate limit."""
    errors = list(_causes(error))
    text = _text(error)
    statuses = {status for each in errors if (status := _status(each))}
    if _RATE_LIMIT.search(text) and not _TOO_LONG.search(text):
        return None
    if any(_TOO_LONG.search(own := _own_text(each)) and not _RATE_LIMIT.search(own) for each in errors):
        return None if statuses == {429} else "too-long"
    if _THINKING.search(text) and (400 in statuses or not statuses):
        return "thinking"
    return "unknown" if statuses & {400, 413} and not _RATE_LIMIT.search(text) else None


def stated_limit(error: BaseException) -> int | None:
    """The limit in tokens that a refusal for length names."""
    text = _text(error)
    found = None if "bytes" in text else _LIMIT.search(text)
    return int((found[1] or found[2]).replace(",", "")) if found else None


def _text(error: BaseException) -> str:
    return "\n".join(map(_own_text, _causes(error)))


def _own_text(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error)[:2000]}"


def _causes(error: BaseException, depth: int = 5) -> Iterator[BaseException]:
    """Hosts wrap an SDK's error in their own, and a fallback model gathers several."""
    yield error
    inner = error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__]
    for each in inner if depth else ():
        if each:
            yield from _causes(each, depth - 1)


def _status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore's
        found = [response.get("ResponseMetadata", {}).get("HTTPStatusCode")]
    else:
        found = [getattr(error, name, None) for name in ("status_code", "status", "code")]
        found.append(getattr(response, "status_code", None))
    return next((status for status in found if isinstance(status, int) and 400 <= status < 600), None)
