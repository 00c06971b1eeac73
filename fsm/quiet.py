"""Most readings decide nothing. This says which, so that a caller on a hot path can save their steps."""

from idlecompact.fsm.checks import MAX_COUNT
from idlecompact.fsm.snapshot import Snapshot


def quiet_readings(snapshot: Snapshot) -> range:
    """The sizes for which a `Usage` with the model's sizes unchanged would fire no row.

    Such a step changes only `tokens` and `now`, and leaves this range as it is. So of several such
    readings in a row, only the last needs to be sent, and not until the next other event.
    """
    settled = snapshot.state == "normal" and snapshot.reading == "live"
    if not settled or snapshot.hold or snapshot.rescues or snapshot.marks.threshold > MAX_COUNT:
        return range(0)
    return range(max(snapshot.left, 1), int(snapshot.marks.threshold) + 1)
