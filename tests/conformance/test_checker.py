"""Each check can fail: one planted breach for each, beside the same conversation done right."""

from contextlib import suppress

import pytest
from attrs import evolve

from idlecompact import Notice
from idlecompact.fsm import Report
from idlecompact.testing import Invalid, Message, Step, World

WORK = Step(tool="work", result=10)


class Chat:
    """A loop with no adapter, whose `messages` a test edits by hand. It starts with two turns behind it."""

    def __init__(self, **facts):
        self.world, self.messages = World(**facts), []
        for _ in range(2):
            self.ask(WORK, Step(), size=5, images=1)
            self.step()
            self.step()

    def ask(self, *steps, **more):
        prompt = self.world.prompt("a", steps or [Step()], **more)
        self.messages.append(Message("user", prompt, images=self.world.images(prompt)))

    def step(self):
        reply = self.world.respond(self.messages)
        thinking = [reply.thinking] if reply.thinking else []
        self.messages.append(Message("assistant", reply.text, [c.id for c in reply.calls], thinking=thinking))
        self.messages += [Message("tool", self.world.work(reply.key), answers=c.id) for c in reply.calls]

    def summarise(self, start, end):
        return Message("user", self.world.summarise(message.text for message in self.messages[start:end]))

    def compact(self, start=0, end=4):
        self.messages[start:end] = [self.summarise(start, end)]

    def edit(self, index, **changes):
        self.messages[index] = evolve(self.messages[index], **changes)

    def tell(self, action):
        self.world.notify(Notice("", action, "a"))

    def faults(self):
        """Send what there is, with a new prompt if no turn is running."""
        if self.messages[-1].role == "assistant":
            self.ask()
        with suppress(Invalid):
            self.step()
        self.world.checker.finish()
        return self.world.faults


BREACHES = []


def breach(promise, words, **facts):
    return lambda plant: BREACHES.append(pytest.param(plant, promise, words, facts, id=plant.__name__))


@breach(1, "not sent word for word")
def a_prompt_summarised_unread(chat, wrong):
    chat.ask(size=30)
    chat.compact(0, 9 if wrong else 8)


@breach(1, "not sent word for word")
def a_prompt_without_its_image(chat, wrong):
    chat.ask(images=1)
    if wrong:
        chat.edit(-1, images=())


@breach(1, "more than once")
def a_prompt_doubled(chat, wrong):
    chat.ask()
    chat.messages += chat.messages[-1:] * wrong


@breach(1, "of the last exchange")
def the_last_exchange_summarised_at_idle(chat, wrong):
    chat.compact(0, 8 if wrong else 4)
    chat.ask()


@breach(2, "earlier turns made enough room")
def the_running_turn_cut_without_need(chat, wrong):
    chat.ask(WORK, Step())
    chat.step()
    if wrong:
        chat.compact(9, 11)
    chat.compact(0, 8)


@breach(2, "while earlier turns stayed")
def the_running_turn_cut_first(chat, wrong):
    chat.ask(Step(tool="work", result=90), Step())
    chat.step()
    chat.compact(9, 11)
    if not wrong:
        chat.compact(0, 8)


@breach(2, "was trimmed")
def a_stub_in_the_running_turn(chat, wrong):
    chat.ask(WORK, Step())
    chat.step()
    chat.edit(-1 if wrong else 2, text="[left out]")


@breach(3, "does not follow its call")
def a_call_parted_from_its_result(chat, wrong):
    chat.compact(0, 2 if wrong else 3)


@breach(3, "must alternate", alternate=True)
def a_summary_beside_a_prompt(chat, wrong):
    chat.compact(0, 4 if wrong else 3)


@breach(3, "a request changed")
def a_notice_taken_back(chat, wrong):
    chat.ask(WORK, Step())
    prompt = chat.messages[8].text
    chat.edit(8, text=f"{prompt} [Context usage]")
    chat.step()
    if wrong:
        chat.edit(8, text=prompt)


@breach(3, "the stub of")
def a_stub_that_changes(chat, wrong):
    chat.ask(WORK, Step())
    chat.edit(2, text="[left out]")
    chat.step()
    chat.edit(6, text="[left out]")
    chat.edit(2, text="[left out, 2 steps ago]" if wrong else "[left out]")


@breach(3, "was still valid", thinking="signed")
def thinking_dropped_without_need(chat, wrong):
    chat.compact()
    if wrong:
        chat.edit(2, thinking=())


@breach(3, "bound to a different conversation", thinking="bound")
def unbound_thinking_sent_again(chat, wrong):
    chat.compact()
    chat.ask()
    with pytest.raises(Invalid):
        chat.step()
    if not wrong:
        chat.messages = [evolve(message, thinking=()) for message in chat.messages]


@breach(3, "was sent messages of b")
def a_message_of_another_conversation(chat, wrong):
    stranger = chat.world.prompt("b", [])
    chat.ask()
    chat.edit(-1, text=chat.messages[-1].text + stranger * wrong)


@breach(4, "ended as 'length'")
def half_a_summary(chat, wrong):
    chat.world.summariser = "length" if wrong else "works"
    chat.compact()


@breach(4, "the summariser was given")
def half_a_summary_passed_on(chat, wrong):
    chat.world.summariser = "length" if wrong else "works"
    chat.compact(0, 3)
    chat.world.summariser = "works"
    chat.compact(0, 2)


@breach(4, "was shown all of it")
def a_summary_of_a_part(chat, wrong):
    if wrong:
        result = chat.messages[2].text
        chat.edit(2, text=result[:20_000] + result[20_300:])
    chat.compact()


@breach(4, "was shown all of it")
def a_summary_written_from_stubs(chat, wrong):
    original = chat.messages[2].text
    chat.ask()
    chat.edit(2, text="[left out]")
    chat.step()
    if not wrong:
        chat.edit(2, text=original)
    chat.compact()


@breach(4, "was shown all of it")
def an_earlier_summary_forgotten(chat, wrong):
    chat.compact()
    chat.ask()
    chat.step()
    chat.messages[:5] = [chat.summarise(1 if wrong else 0, 5)]


@breach(5, "were reported")
def a_size_overstated(chat, wrong):
    chat.tell(Report("nothing", 90_000 if wrong else 32_000))


@breach(5, "were sent to a window", accepts=200_000)
def a_request_not_measured(chat, wrong):
    chat.ask(Step(tool="work", result=100 if wrong else 50), Step())
    chat.step()


@breach(6, "no request shows it")
def a_saving_that_is_not_made(chat, wrong):
    chat.compact()
    chat.tell(Report("compacted", 32_000, 2000 if wrong else 16_000))


@breach(6, "dropped without a word")
def a_summary_paid_for_and_dropped(chat, wrong):
    chat.summarise(0, 4)
    if not wrong:
        chat.tell(Report("nothing"))


@breach(7, "both stand for")
def two_compactors_with_a_summary_each(chat, wrong):
    ours, theirs = chat.summarise(0, 2), chat.summarise(0 if wrong else 2, 4)
    chat.messages[:4] = [ours, theirs]


@breach(7, "came back")
def one_compactor_undoing_the_other(chat, wrong):
    old = chat.messages[:4]
    chat.compact()
    chat.ask()
    chat.step()
    if wrong:
        chat.messages[:1] = old


@pytest.mark.parametrize(("plant", "promise", "words", "facts"), BREACHES)
def test_a_planted_breach_is_caught(plant, promise, words, facts):
    right, wrong = Chat(**facts), Chat(**facts)
    plant(right, False)
    plant(wrong, True)
    assert right.faults() == []
    assert [fault for fault in wrong.faults() if fault.startswith(f"promise {promise}:") and words in fault]


def test_a_host_that_gives_only_texts_is_still_caught_losing_one():
    world = World()
    first = world.prompt("a", [Step()])
    world.respond([first])
    world.respond([first, world.prompt("a", [Step()])])
    assert world.faults == ["promise 4: <<a.2>> was lost: no summary in the request was shown all of it"]
