"""Every decision, in one table.

A step has three parts. It records the event's fact: a turn has started, the size is so much. It fires
the first row for that event whose guards hold, if any. Then it fires the first guard-only row that
holds, again and again, until none does. Order is priority.

The usual life is normal -> warned -> scheduled -> compacting -> normal. With a task open, it goes from
warned through pending-task and awaiting-confirmation instead. One step may pass through several states.

Two rows lead into compacting, one guarded by `idle` and one by `paused`, and a turn that starts there
leaves at once. That is why no compaction runs while the agent is busy.
"""

from idlecompact.fsm import effects as do
from idlecompact.fsm import guards as is_
from idlecompact.fsm.events import (
    Answered,
    Closed,
    CompactedElsewhere,
    Finished,
    Paused,
    Prompted,
    Requested,
    Restarted,
    TurnStarted,
    Usage,
)
from idlecompact.fsm.rows import Row, row
from idlecompact.fsm.snapshot import State

NORMAL, WARNED, PENDING, ASKING, SCHEDULED, COMPACTING = ANY = tuple(State)
UNPLANNED = (NORMAL, WARNED)
PLANNED = (PENDING, ASKING, SCHEDULED, COMPACTING)
NO_TICKET = (NORMAL, WARNED, PENDING, SCHEDULED)
WAITING = (WARNED, PENDING, ASKING, SCHEDULED)
STAY = None

INTERRUPTED = (TurnStarted, Restarted)
GONE = (CompactedElsewhere, Closed)

# ruff: noqa: E501 - one line a row
# fmt: off
TABLE: tuple[Row, ...] = (
    #   in          on           if                               go to       do                                   why
    row(NO_TICKET,  Usage,       (is_.overfull, is_.busy),        STAY,       do.pause,                            "the next request does not fit"),
    row(ANY,        Usage,       is_.no_window,                   STAY,       do.report_no_window,                 "no window is known"),
    row(NO_TICKET,  Paused,      (is_.paused, is_.trimmable),     STAY,       do.trim,                             "a trim makes enough room"),
    row(NO_TICKET,  Paused,      (is_.paused, is_.rescuable),     COMPACTING, do.rescue,                           "the paused turn needs room"),

    row(ANY,        Requested,   is_.no_service,                  STAY,       do.refuse_no_service,                "the host cannot compact"),
    row(NORMAL,     Requested,   is_.nothing_new,                 STAY,       do.refuse_nothing_new,               "nothing is new since the last compaction"),
    row(UNPLANNED,  Requested,   is_.model_stopped,               STAY,       do.refuse_stopped,                   "failures have stopped compaction for now"),
    row(ANY,        Requested,   is_.long_note,                   STAY,       do.refuse_note,                      "the note is too long"),
    row(COMPACTING, Requested,   (is_.has_note, is_.idle),        SCHEDULED,  (do.abort, do.accept),               "the summary must start again with the note"),
    row(UNPLANNED,  Requested,   (),                              SCHEDULED,  do.accept,                           "it was requested"),
    row(PLANNED,    Requested,   (),                              STAY,       do.accept,                           "it was requested, and is planned already"),

    row(ASKING,     Answered,    is_.later,                       WARNED,     do.decline,                          "the user said later"),
    row(ASKING,     Answered,    (),                              SCHEDULED,  do.take_answer,                      "the user said yes, or there is nobody to ask"),
    row(ASKING,     INTERRUPTED, (),                              PENDING,    do.withdraw,                         "a turn or a restart cut the question short"),

    row(COMPACTING, Finished,    is_.compacted,                   NORMAL,     (do.report_saving, do.start_afresh), "the compaction succeeded"),
    row(COMPACTING, Finished,    is_.host_busy,                   SCHEDULED,  do.retry_soon,                       "the host was busy"),
    row(COMPACTING, Finished,    is_.cancelled,                   WARNED,     do.decline,                          "the user cancelled it"),
    row(COMPACTING, Finished,    (is_.failed, is_.last_try),      WARNED,     do.give_up,                          "it failed three times in a row"),
    row(COMPACTING, Finished,    is_.failed,                      SCHEDULED,  do.back_off,                         "it failed"),
    row(COMPACTING, Finished,    (),                              WARNED,     do.no_gain,                          "there was nothing to gain, or no service"),
    row(COMPACTING, Prompted,    (is_.idle, is_.may_give_way),    SCHEDULED,  (do.abort, do.give_way),             "it gives way to a prompt"),
    row(COMPACTING, TurnStarted, (),                              SCHEDULED,  do.abort,                            "a turn cut the compaction short"),
    row(COMPACTING, Restarted,   (is_.cut_short_before, is_.last_try), WARNED, (do.abort, do.give_up),             "another restart, the third failure in a row"),
    row(COMPACTING, Restarted,   is_.cut_short_before,            SCHEDULED,  (do.abort, do.back_off),             "another restart cut it short"),
    row(COMPACTING, Restarted,   (),                              SCHEDULED,  (do.abort, do.note_restart),         "a restart cut the compaction short"),

    row(ASKING,     GONE,        (),                              NORMAL,     (do.withdraw, do.start_afresh),      "the history in question is gone"),
    row(COMPACTING, GONE,        (),                              NORMAL,     (do.abort, do.start_afresh),         "the history being compacted is gone"),
    row(NO_TICKET,  GONE,        (),                              NORMAL,     do.start_afresh,                     "the old history is gone"),

    # Guard-only rows.
    row(NO_TICKET,  (),          is_.paused,                      STAY,       do.resume,                           "the paused turn has nothing to wait for"),
    row(NORMAL,     (),          is_.over,                        WARNED,     (),                                  "the size is over the threshold"),
    row(WAITING,    (),          is_.outgrown,                    STAY,       do.lift_hold,                        "it has outgrown what held it back"),
    row(WARNED,     (),          is_.under,                       NORMAL,     (),                                  "the size is under the threshold"),
    row(WARNED,     (),          (is_.wanted, is_.must_wait),     PENDING,    (),                                  "it is wanted, but needs a task's end or a yes"),
    row(WARNED,     (),          is_.wanted,                      SCHEDULED,  (),                                  "it is wanted, and nothing is in the way"),

    row(PENDING,    (),          is_.unwanted,                    WARNED,     (),                                  "it is no longer wanted"),
    row(PENDING,    (),          is_.needs_no_answer,             SCHEDULED,  (),                                  "it needs no question"),

    row(ASKING,     (),          is_.unwanted,                    WARNED,     do.withdraw,                         "the question is no longer wanted"),
    row(ASKING,     (),          is_.needs_no_answer,             SCHEDULED,  do.withdraw,                         "it no longer needs an answer"),
    row(ASKING,     (),          is_.task_opened,                 PENDING,    do.withdraw,                         "a task is open and it is not urgent"),
    row(ASKING,     (),          is_.timed_out,                   SCHEDULED,  (do.withdraw, do.assume_yes),        "confirm_timeout has passed"),

    row(SCHEDULED,  (),          is_.unwanted,                    WARNED,     do.drop_consent,                     "the plan is no longer wanted"),
    row(SCHEDULED,  (),          is_.must_wait,                   PENDING,    do.drop_consent,                     "it now needs a task's end or a yes"),

    row(WAITING,    (),          is_.warning_due,                 STAY,       do.warn,                             "a warning is due"),
    row(PENDING,    (),          (is_.idle, is_.at_a_break, is_.time_to_ask), ASKING, do.ask,                      "the agent is idle and it is time to ask"),
    row(SCHEDULED,  (),          (is_.idle, is_.at_a_break, is_.rested), COMPACTING, do.compact,                          "the agent is idle"),

    row(COMPACTING, (),          (is_.timed_out, is_.last_try),   WARNED,     (do.time_out, do.give_up),           "it timed out, the third failure in a row"),
    row(COMPACTING, (),          is_.timed_out,                   SCHEDULED,  (do.time_out, do.back_off),          "it timed out"),
)
# fmt: on
