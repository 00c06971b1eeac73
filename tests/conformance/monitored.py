"""The conformance suite, with every step of the machine also checked against the promises."""

from idlecompact import Snapshot
from idlecompact.testing import Conformance, HistoryConformance
from tests.proof.monitor import Monitor


def check_promises(steps):
    """Follow each conversation from its blank snapshot. One that was restored has no known past."""
    monitors = {}
    for before, event, after, actions in list(steps):
        blank = Snapshot(before.policy, window=before.window, max_output=before.max_output)
        monitor = Monitor(before.policy) if before == blank else monitors.pop(id(before), None)
        if monitor:
            monitor.observe(event, after, actions)
            monitors[id(after)] = monitor


class Monitored(Conformance):
    def check(self, world):
        super().check(world)
        check_promises(world.steps)


class MonitoredHistory(Monitored, HistoryConformance):
    pass
