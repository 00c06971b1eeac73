"""Turns our estimate of a request into the provider's tokens, by what it reported for earlier ones."""

from attrs import define

SPAN = 500  # estimated tokens; a difference smaller than this is mostly the provider's own framing
SCALES = 0.25, 4.0  # no tokenizer is further from the estimate than this


@define
class Meter:
    """Two requests fix a line: its slope is what text costs, and its foot is what we cannot see."""

    model: str = ""
    least_estimate: int = 0  # of the smallest request that was reported
    least_tokens: int = 0
    last_estimate: int = 0
    last_tokens: int = 0
    scale: float = 1.0
    limit: int | None = None  # on input, as a refusal showed it

    def size(self, estimate: int) -> int:
        if estimate >= self.last_estimate:
            return self.last_tokens + round((estimate - self.last_estimate) * self.scale)
        if estimate <= self.least_estimate:
            return self.least_tokens * estimate // self.least_estimate
        share = (estimate - self.least_estimate) / (self.last_estimate - self.least_estimate)
        return self.least_tokens + round((self.last_tokens - self.least_tokens) * share)

    def take(self, estimate: int, tokens: int, window: int, opaque: bool) -> None:
        """The provider accepted a request and reported `tokens` of input.

        It was `opaque` if it held files or thinking, whose tokens must not be put down to its text.
        """
        size = self.size(estimate)
        if window and tokens > max(window, 2 * size):
            return  # it cannot have been one request, so it is a sum over the provider's own passes
        # Some servers, such as Ollama, drop the front of a request that is too long and count the rest.
        added, overfull = estimate - self.last_estimate, 0 < window < size
        stalled = self.last_tokens and added >= SPAN and tokens - self.last_tokens < added * SCALES[0]
        if (stalled and not opaque) or (overfull and window * 0.9 <= tokens <= window):
            return
        if estimate <= self.least_estimate or tokens < self.least_tokens or not self.least_tokens:
            self.least_estimate, self.least_tokens = estimate, tokens
        self.last_estimate, self.last_tokens = estimate, tokens
        if self.limit and tokens > self.limit:
            self.limit = None
        if overfull and tokens <= window:
            return  # that may have happened here too, so it does not show what text costs
        if (span := estimate - self.least_estimate) >= SPAN:
            self._rescale((tokens - self.least_tokens) / span, opaque)
        elif estimate >= 4 * SPAN:
            self._rescale(tokens / estimate, opaque)

    def refused(self, size: int, stated: int | None, threshold: float) -> None:
        """The provider said that a request of this size is too long, and may have stated its limit."""
        if stated and stated >= self.last_tokens:
            self.limit = stated
        elif size * 0.8 <= self.last_tokens <= size <= threshold:  # mostly counted, so the window is wrong
            self.limit = size

    def _rescale(self, scale: float, opaque: bool) -> None:
        self.scale = min(max(scale, SCALES[0]), max(self.scale, 1) if opaque else SCALES[1])


def input_limit(model: str, window: int | None) -> int | None:
    """GPT-5's 400,000 tokens are 272,000 for input and 128,000 for output, which hosts report as one."""
    return 272_000 if window == 400_000 and "gpt-5" in model else window
