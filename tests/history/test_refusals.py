import pytest

from idlecompact.adapters.history.refusals import judge, stated_limit


def error(text, status=400):
    made = RuntimeError(text)
    made.status_code = status
    return made


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("This model's maximum context length is 65536 tokens. However, you requested 70000 tokens", 65536),
        ("Input tokens exceed the configured limit of 272,000 tokens. Yours came to 300,000", 272_000),
        ("Your input exceeds the context window of this model.", None),
        ("{'code': 'context_length_exceeded'}", None),
        ("prompt is too long: 210000 tokens > 200000 maximum", 200_000),
        ("input length and `max_tokens` exceed context limit: 190000 + 20000 > 200000", 200_000),
        ("request_too_large: the limit is 32000000 bytes", None),
        ("The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)", 1_048_576),
        ("the input token count is 40000 but model only supports up to 32768", 32768),
        ("ValidationException: Input is too long for requested model.", None),
        ("Too many input tokens. Max input tokens: 8192, request input token count: 9000", 8192),
        ("Prompt contains 40000 tokens, too large for model with 32768 maximum context length", 32768),
        ("You passed 9000 input tokens. However, the model's context length is only 8192 tokens", 8192),
        ("The prompt (length 9000) is longer than the maximum model length of 8192.", 8192),
        ("The input (9000 tokens) is longer than the model's context length (8192 tokens).", 8192),
        ("The number of tokens to keep is greater than the context length", None),
        ("request (3000 tokens) exceeds the available context size (2048 tokens)", 2048),
        ("the input length exceeds the context length", None),
        ("prompt too long; exceeded max context length by 1500 tokens", None),
        ("Input length 43000 exceeds the maximum allowed input length of 40000 tokens.", 40000),
    ],
)
def test_a_refusal_for_length_and_the_limit_that_it_states(text, limit):
    assert (judge(error(text)), stated_limit(error(text))) == ("too-long", limit)


@pytest.mark.parametrize(
    ("text", "status", "verdict"),
    [
        (
            "Request too large on tokens per minute (TPM): Limit 6000. Reduce the length of the messages",
            413,
            None,
        ),
        ("Rate limit reached", 429, None),
        ("ThrottlingException: Too many tokens", 400, None),
        ("Your credit balance is too low", 400, None),
        ("Context size has been exceeded.", 500, None),
        ("context deadline exceeded", None, None),
        ("Invalid key", 401, None),
        ("Payload rejected", 413, "unknown"),
        ("Invalid `signature` in `thinking` block.", 400, "thinking"),
    ],
)
def test_other_errors(text, status, verdict):
    assert judge(error(text, status)) == verdict


def test_an_error_is_found_inside_the_hosts_own():
    wrapped = ValueError("The model failed")
    wrapped.__cause__ = error("prompt is too long")
    assert judge(ExceptionGroup("all failed", [error("Rate limit", 429), wrapped])) == "too-long"
