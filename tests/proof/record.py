"""What an onlooker knows of a conversation from its events and actions alone.

Nothing here reads a snapshot or calls the machine: the marks and the delays are worked out a second time.
"""

from functools import lru_cache
from math import inf
from typing import NamedTuple

import attrs

from idlecompact.fsm import Policy


class Marks(NamedTuple):
    threshold: float
    urgent: float
    limit: float  # the window less the reserve
    growth: int


@lru_cache(maxsize=256)
def marks(ratio, tokens, window, max_output, host_limit):
    if not window and not tokens:
        return Marks(inf, inf, inf, 1)
    limit = window - min(max(window // 20, max_output), window // 2) if window else inf
    ceiling = min(limit, host_limit or inf)
    threshold = min(tokens or inf, round(ratio * window) if ratio and window else inf)
    if threshold >= ceiling:
        threshold = min(window * 3 // 4 if window else inf, ceiling * 4 // 5)
    window = window or threshold * 4 // 3
    return Marks(threshold, (threshold + min(ceiling, window)) // 2, limit, max(window // 20, 1))


@attrs.define
class Record:
    policy: Policy
    now: float = 0  # the latest time seen

    busy: bool = False
    told_to_pause: bool = False
    paused: bool = False  # and so owed a `resume`
    tasks: bool = False
    stopped: bool = False  # how the turn before this idle time ended
    last: bool = False

    size: int = 0  # 0 if unknown
    last_size: int = 0  # kept when a compaction voids `size`
    deaf: bool = False  # from a compaction until a turn starts or resumes, readings are stale
    first_reading: bool = False  # the next one is the first since a compaction
    window: int = 0
    max_output: int = 0
    host_limit: int = 0

    question: int | None = None  # the open tickets
    compaction: int | None = None
    last_ticket: int = 0
    opened_at: float = 0

    request: str | None = None  # who made the request that was accepted
    consent: str | None = None  # "yes" or "nobody"
    declined: bool = False
    waiting: bool = False  # the plan has been kept waiting, by a task or for an answer

    quiet_from: int | None = None  # nothing unrequested until growth beyond this size
    quiet_by_choice: bool = False  # it was a "later", which a smaller window overtakes
    rest_until: float = 0
    failures: int = 0
    busy_outcomes: int = 0
    rescues: int = 0
    trims: int = 0  # since a step fitted, like rescues
    trimmed: bool = False  # since the last compaction
    gave_way: int = 0
    expects_turn_until: float = 0
    restarts: int = 0  # that cut a compaction short, in a row; at most one is counted
    notes: frozenset = frozenset()  # of (who, text)
    warned_at: float | None = None

    @property
    def marks(self):
        policy = self.policy
        sizes = self.window, self.max_output, self.host_limit
        return marks(policy.threshold_ratio, policy.threshold_tokens, *sizes)

    @property
    def idle(self):
        return not (self.busy or self.paused)

    @property
    def over(self):
        return self.size > self.marks.threshold or self.trimmed

    @property
    def urgent(self):
        return self.size > self.marks.urgent

    @property
    def quiet(self):
        if self.quiet_from is None:
            return False
        return self.size < self.quiet_from + self.marks.growth or self.now < self.rest_until

    @property
    def due(self):
        return self.policy.enabled and self.over and not self.quiet

    @property
    def wanted(self):
        return bool(self.request) or self.due

    @property
    def backing_off(self):
        return self.now < self.rest_until or self.busy_outcomes > 3

    @property
    def optional(self):
        return not (self.request or self.consent == "yes" or self.urgent)

    @property
    def mid_work(self):
        """The agent is idle, but the user is about to go on, or the host to leave."""
        return self.last or (self.stopped and self.optional) or self.now < self.expects_turn_until

    @property
    def must_give_way(self):
        running = self.compaction and self.idle and self.now - self.opened_at > 2
        return bool(running and self.optional and self.gave_way < 2)

    def trim_suffices(self, paused):
        if not (self.paused and self.policy.rescue) or self.trims or self.compaction:
            return False
        room = min(self.marks.limit, self.size)
        if room == self.size and not paused.refused:
            return False
        return self.size - paused.trimmable <= room - self.marks.growth

    @property
    def task_in_the_way(self):
        if not self.tasks or self.request or self.consent == "yes":
            return False
        return not (self.urgent and (self.consent == "nobody" or self.policy.confirm == "never"))

    @property
    def needs_an_answer(self):
        if self.consent or self.request == "user":
            return False
        if self.declined or self.policy.confirm == "always" or not self.policy.enabled:
            return True
        return self.waiting and self.policy.confirm == "after-task" and not self.request

    @property
    def may_ask(self):
        return self.idle and (not self.tasks or self.urgent or bool(self.request))

    @property
    def deadline(self):
        """When the open question or compaction times out, if ever."""
        if self.compaction:
            return self.opened_at + self.policy.compaction_timeout
        if self.question and self.policy.confirm_timeout:
            return self.opened_at + self.policy.confirm_timeout
        return None

    @property
    def overdue(self):
        return self.deadline is not None and self.now >= self.deadline

    def is_stale(self, event):
        if event.type == "answered":
            return event.ticket != self.question
        return event.type == "finished" and event.ticket != self.compaction

    def note_event(self, event, actions):
        self.now = max(self.now, event.at)
        match event.type:
            case "turn_started":
                if self.idle:
                    self.rescues = self.trims = 0
                self.stopped = self.last = False
                self.expects_turn_until = 0
                self._run()
            case "turn_ended" | "restarted" | "closed":
                self.busy = self.told_to_pause = self.paused = False
                self.busy_outcomes = self.expects_turn_until = 0
                if event.type == "turn_ended":
                    self.stopped, self.last = event.stopped and not event.last, event.last
            case "paused" if self.busy:
                self.busy, self.told_to_pause, self.paused = False, False, True
            case "tasks":
                self.tasks = bool(event.open)
            case "usage" | "configure":
                self._measure(event)
            case "requested" if any(action.type == "reply" and action.ok for action in actions):
                self._request(event)
            case "answered":
                self.question = None
                self._answer(event.answer)
            case "finished":
                self.compaction, self.restarts = None, 0
                self._outcome(event.outcome)
        if event.type in ("compacted_elsewhere", "closed"):
            self._outcome("compacted")
        self._review()

    def note_action(self, action, event):
        cut_short = event.type in ("turn_started", "restarted", "compacted_elsewhere", "closed")
        match action.type:
            case "warn":
                self.warned_at = self.now
            case "pause":
                self.told_to_pause = True
            case "trim":
                self.size = max(self.size - event.trimmable, 0)
                self.last_size = max(self.last_size - event.trimmable, 0)
                self.trims, self.trimmed = self.trims + 1, True
                self._end_quiet()
            case "resume":
                self.paused = False
                self._run()
            case "ask":
                self.question = self.last_ticket = action.ticket
                self.opened_at = self.now
            case "compact":
                self.compaction = self.last_ticket = action.ticket
                self.opened_at, self.waiting = self.now, False
                self.rescues += self.paused
            case "withdraw":
                if self.overdue and self.waiting and self.may_ask and not cut_short:
                    self._answer("yes")
                self.question = None
            case "abort":
                self.compaction = None
                if action.cause == "prompt":
                    self.gave_way, self.expects_turn_until = self.gave_way + 1, self.now + 30
                elif action.cause == "timeout" or (action.cause == "restart" and self.restarts):
                    self._outcome("failed")
                elif action.cause == "restart":
                    self.restarts = 1
        self._review()

    def _request(self, event):
        self.request = "user" if self.request == "user" else event.by
        if note := (event.note or "").strip():
            self.notes = frozenset((dict(self.notes) | {event.by: note}).items())
        if event.by == "user":
            self.rest_until = self.busy_outcomes = self.expects_turn_until = 0
            self.stopped = self.last = False

    def _run(self):
        self.busy, self.told_to_pause, self.deaf = True, False, False

    def _measure(self, event):
        was_over = self.over
        if event.type == "configure":
            self.policy = event.settings
        else:
            self._read(event)
        outgrown = self.quiet_from is not None and not self.quiet
        if (was_over or outgrown) and not self.over:
            self._end_episode()

    def _read(self, usage):
        if usage.window and self.window and usage.window != self.window:
            self.max_output = self.host_limit = 0
        if usage.window and usage.window < self.window and self.quiet_by_choice:
            self._end_quiet()
        self.window = usage.window or self.window
        self.max_output = self.max_output if usage.max_output is None else usage.max_output
        self.host_limit = self.host_limit if usage.host_limit is None else usage.host_limit
        running = self.busy and not self.told_to_pause
        if usage.tokens and (not self.deaf or (running and usage.tokens < self.last_size)):
            self.size = self.last_size = usage.tokens
            if self.first_reading and self.over and not self.trimmed:
                self.quiet_from, self.quiet_by_choice = self.size, False
            self.deaf = self.first_reading = False
            if self.size <= self.marks.limit and not usage.projected:
                self.rescues = self.trims = 0

    def _answer(self, answer):
        self.declined = answer == "later"
        if self.declined:
            self._fall_quiet(by_choice=True)
        else:
            self.consent = answer

    def _outcome(self, outcome):
        if outcome == "compacted":
            self._end_episode()
            self.request = self.consent = None
            self.notes, self.trimmed = frozenset(), False
            self.rest_until = self.busy_outcomes = self.expects_turn_until = self.restarts = 0
            self.size, self.deaf, self.first_reading = 0, True, True
        elif outcome == "cancelled":
            self._answer("later")
        elif outcome == "busy":
            self.busy_outcomes += 1
            if self.busy_outcomes <= 3:
                self.rest_until = self.now + 2
        elif outcome == "failed":
            self.failures = min(self.failures + 1, 3)
            self.rest_until = self.now + (30, 120, 300)[self.failures - 1]
            if self.failures == 3:
                self._fall_quiet()
        else:
            self.failures = 0
            self._fall_quiet()

    def _fall_quiet(self, by_choice=False):
        self.request = self.consent = None
        self.notes = frozenset()
        self.quiet_from, self.quiet_by_choice = self.size, by_choice

    def _end_quiet(self):
        self.quiet_from, self.quiet_by_choice = None, False

    def _end_episode(self):
        self._end_quiet()
        self.declined, self.failures, self.gave_way = False, 0, 0

    def _review(self):
        """A plan that is not wanted loses its answer, and "nobody" lapses when a task gets in the way."""
        if self.compaction or self.paused:
            return
        if not self.wanted:
            self.consent, self.waiting = None, False
            return
        if self.due:
            self._end_quiet()
        if self.task_in_the_way:
            self.consent = None
        self.waiting = self.task_in_the_way or self.needs_an_answer
