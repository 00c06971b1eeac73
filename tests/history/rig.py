"""A host whose messages are the layer's own `Read`s, with a model that answers at once."""

from itertools import count

from idlecompact.adapters.history.conversation import Conversation, Reply, Request
from idlecompact.adapters.history.dialect import Dialect, Read
from idlecompact.adapters.history.ledger import estimate
from idlecompact.adapters.history.summariser import Summariser, Written

WINDOW = 10_000


class Reads(Dialect):
    def read(self, message):
        return message

    def summary(self, text):
        return Read("summary", text)

    def reply(self, text):
        return Read("reply", text)

    def trim(self, result, stub):
        return result._replace(text=stub)

    def annotate(self, message, notice):
        return [message._replace(text=f"{message.text} {notice}")]

    def unchain(self, reply):
        return reply._replace(id=None)


class Refused(Exception):
    status_code = 400


class Chat:
    """`edit` plays other middleware, and `refuse` the provider."""

    def __init__(self, dialect=None, window=WINDOW, keep=None, fetch=None, **options):
        self.history, self.sent, self.pieces, self.notices = [Read("system", "Be brief.")], [], [], []
        self.edit, self.refuse, self.facts, self.ids = None, lambda _: None, {"window": window}, count()
        self.conversation = Conversation(
            "a",
            dialect or Reads(),
            Summariser(self.write),
            {"notify": lambda notice: self.notices.append(notice.text), **options},
            keep=keep,
            fetch=fetch,
        )

    def write(self, piece):
        self.pieces.append(piece.transcript)
        return Written(f"gist{len(self.pieces)}", "stop", usage={"requests": 1})

    def turn(self, name, size=0, results=()):
        """A prompt of `size` tokens, a step for each result, and an answer. Returns the last request."""
        try:
            with self.conversation.turn():
                self.history.append(Read("prompt", words(name, size)))
                for number, result in enumerate(results):
                    self.step(calls=(call := f"{name}{number}",))
                    self.history.append(Read("result", words(call, result), answers=call))
                self.step()
        finally:
            self.settle()
        return self.sent[-1]

    def step(self, **more):
        def send(messages):
            self.refuse(messages)
            self.sent.append(messages)
            return Reply([Read("reply", "ok", id=f"id{next(self.ids)}", **more)], size(messages))

        request = Request(self.history, self.edit and self.edit(self.history), **self.facts)
        self.history += self.conversation.call(request, send, lambda reply: reply).messages

    def fill(self, names="abcd"):
        """Turns that end over the threshold, so that all but the last are summarised."""
        for name in names:
            self.turn(name, 2000)

    def settle(self):
        assert self.conversation.driver.settle(60)


def size(messages):
    return sum(map(estimate, messages))


def words(name, tokens):
    return name + " abc" * tokens


def outline(messages):
    """The first word of each prompt and result, and the gist of a summary."""
    said = (m for m in messages if m.role not in ("system", "reply"))
    return " ".join(m.text.split("\n\n")[1] if m.role == "summary" else m.text.split()[0] for m in said)
