"""Against a real llama-server: its own token counts, its own refusal, and its own cut-off reply.

    IDLECOMPACT_LLAMA=$(.ci/llama start DIR) pytest tests/providers/test_llama.py

The model is too small to write a useful summary, so only how each call ends is judged.
"""

import os

import openai
import pytest

from idlecompact import Policy
from idlecompact.adapters.messages import IdleCompact

WINDOW = 1024  # as .ci/llama starts it
PROMPT = {"role": "user", "content": "What is the capital of France?"}


@pytest.fixture
def calls():
    """The real `create`, with the messages and the outcome of each call kept in `made`."""
    if not (url := os.environ.get("IDLECOMPACT_LLAMA")):
        reason = "needs a llama-server: IDLECOMPACT_LLAMA=$(.ci/llama start DIR)"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0)

    def create(**arguments):
        create.made.append(call := [arguments["messages"], "refused"])
        reply = client.chat.completions.create(**arguments, temperature=0, **create.ending)
        call[1] = reply.choices[0].finish_reason
        return reply

    create.made, create.ending = [], {"stop": [".", ":", "\n"]}
    return create


def earlier(turns):
    """Each digit is a token to this model, so these cost over twice their estimate."""
    for n in range(turns):
        yield {
            "role": "user",
            "content": f"Note these readings: {' '.join(str(7919 * n + k) for k in range(20))}",
        }
        yield {"role": "assistant", "content": "Noted."}


def test_a_refusal_is_cured_with_no_window_given(calls):
    idle = IdleCompact(calls, shape="chat")
    with idle.turn("chat") as turn:
        reply = turn.create(model="small", messages=[*earlier(9), PROMPT])
    assert calls.made[0][1] == "refused"
    assert calls.made[-1][0][-1]["content"].startswith(PROMPT["content"])
    assert "Paris" in reply.choices[0].message.content
    assert idle.status_data("chat")["window"] == WINDOW
    idle.close()


def test_the_size_is_the_servers_and_a_summary_that_is_cut_off_is_not_used(calls):
    calls.ending = {"max_tokens": 4, "extra_body": {"ignore_eos": True}}
    idle = IdleCompact(calls, shape="chat", window=WINDOW, policy=Policy(threshold_tokens=250))
    messages = [*earlier(3), PROMPT]
    with idle.turn("chat") as turn:
        usage = turn.create(model="small", messages=messages).usage
        assert idle.status_data("chat")["tokens"] == pytest.approx(usage.total_tokens, rel=0.1)
    assert idle.settle(timeout=200)
    assert [finish for _, finish in calls.made] == ["length", "length"]
    assert idle.compacted("chat", messages) == messages
    idle.close()
