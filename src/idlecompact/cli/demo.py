"""`idlecompact demo`: a scripted agent on the real driver."""

import argparse
import sys
import time
from collections.abc import Sequence

from idlecompact import Compaction, Driver, Question, fsm
from idlecompact.adapters import texts
from idlecompact.fsm.policy import Language

WINDOW = 200_000
METER = 25
BEAT = 0.12  # seconds a step


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--language", choices=("en", "zh"), default="en", help="of the warning and question")
    parser.add_argument("--journal", metavar="FILE", help="write a journal, for `idlecompact replay`")


def run(args: argparse.Namespace) -> int:
    print(f"A scripted agent with a window of {WINDOW:,} tokens. The | marks the threshold.")
    agent = _Agent(args.language, args.journal)
    agent.turn("Find out why the build is slow.", ("read the build files", 38), ("profile the build", 44))
    agent.turn(
        "Fix it, and add a test.",
        ("plan two todos", 21, "cache the parser", "add a test"),
        ("read the parser", 29, "cache the parser", "add a test"),
        ("edit the parser", 14, "cache the parser", "add a test"),
        ("finish the first todo", 5, "add a test"),
    )
    agent.turn("Go on.", ("write the test", 4, "add a test"), ("finish the last todo", 3))
    agent.turn("Now update the docs.", ("edit the docs", 13), ("call compact_now", 1))
    print(f"\nCompactions: {agent.compactions}. Interrupted turns: {agent.interruptions}.")
    return 0


class _Agent:
    def __init__(self, language: Language, journal: str | None) -> None:
        self.tokens, self.compactions, self.interruptions = 8_000, 0, 0
        self.in_turn = False
        self.driver = Driver(
            self.compact,
            confirm=self.confirm,
            policy=fsm.Policy(language=language),
            window=WINDOW,
            journal=journal,
            name="demo",
            observer=self.narrate,
        )

    def turn(self, prompt: str, *steps: tuple[str, int, *tuple[str, ...]]) -> None:
        """Each step is what the agent does, the thousands of tokens that adds, and the todos then open."""
        print(f"\nuser: {prompt}")
        with self.driver.turn():
            self.in_turn = True
            for work, growth, *todos in steps:
                time.sleep(BEAT)
                self.tokens += growth * 1000
                self.driver.tasks(todos)
                self.show_meter(work)
                self.driver.usage(self.tokens)
                if work == "call compact_now":
                    print(f"  tool result: {self.driver.compact_now()}")
            print("  the turn ends")
            self.in_turn = False
        self.driver.settle()

    def compact(self, job: Compaction) -> int:
        self.interruptions += self.in_turn
        time.sleep(4 * BEAT)
        before = self.tokens
        with job.commit():
            self.tokens = 8_000 + before // 5
            self.compactions += 1
        self.show_meter(f"summarised, saving {before - self.tokens:,} tokens")
        return self.tokens

    def confirm(self, question: Question) -> bool:
        print(f"  question: {question} [Y/n] ", end="", flush=True)
        if sys.stdin is None or not sys.stdin.isatty():
            print("y (scripted: there is no terminal)")
            return True
        # Not through sys.stdin's buffer: this thread would hold its lock when Ctrl-C ends the program.
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as keyboard:
            line = keyboard.readline()
        return bool(line) and line.strip().lower() in (b"", b"y", b"yes")

    def narrate(
        self, before: fsm.Snapshot, event: fsm.Event, _: fsm.Snapshot, actions: Sequence[fsm.Action]
    ) -> None:
        for action in actions:
            if isinstance(action, fsm.Warn):
                print(f"  warning: {texts.words(action, before.policy.language)['text']}")
        for row in fsm.trace(before, event)[2]:
            if row.target:
                print(f"  -> {row.target}: {row.why}")

    def show_meter(self, label: str) -> None:
        snapshot, cells = self.driver.snapshot, round(METER * self.tokens / WINDOW)
        meter, mark = "#" * cells + "." * (METER - cells), round(METER * snapshot.marks.threshold / WINDOW)
        print(f"  [{meter[:mark]}|{meter[mark:]}] {self.tokens / WINDOW:4.0%}  {snapshot.state:<13} {label}")
