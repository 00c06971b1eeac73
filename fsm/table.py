"""Every decision, in one table.

A step has three parts. It records the event's fact: a turn has started, the size is so much. It fires
the first row for that event whose guards hold; if that row stays and emits nothing, it looks again. Then
it fires the first guard-only row that holds, again and again, until none does. Order is priority. An
answer or an outcome whose ticket is not open is no fact, and never gets here.

The usual life is normal -> warned -> scheduled -> compacting -> normal. With a task open, it goes from
warned through pending-task and awaiting-confirmation instead. One step may pass through several states.

Two rows lead into compacting, one guarded by `idle` and one by `paused`, and a turn that starts there
leaves at once. That is why no compaction runs while the agent is busy.
"""

from idlecompact.fsm import effects as do
from idlecompact.fsm import events as on
from idlecompact.fsm import guards as is_
from idlecompact.fsm.rows import Row, row
from idlecompact.fsm.snapshot import State

NORMAL, WARNED, PENDING, ASKING, SCHEDULED, COMPACTING = ANY = tuple(State)
UNPLANNED = (NORMAL, WARNED)
AHEAD = (PENDING, ASKING, SCHEDULED)
PLANNED = (*AHEAD, COMPACTING)
WAITING = (WARNED, *AHEAD)
NO_TICKET = (NORMAL, WARNED, PENDING, SCHEDULED)
STAY = None

SIZES = (on.Usage, on.Configure)
INTERRUPTED = (on.TurnStarted, on.Restarted)
GONE = (on.CompactedElsewhere, on.Closed)

# ruff: noqa: E501 - one line a row
# fmt: off
TABLE: tuple[Row, ...] = (
    #   in          on              if                                           go to       do                                   why
    # Keeping the books.
    row(ANY,        on.Usage,       is_.window_shrank,                           STAY,       do.lift_hold,                        '"later" was said of a larger window'),
    row(ANY,        on.Usage,       is_.still_over,                              STAY,       do.hold_at_floor,                    "the compaction left it over the threshold"),
    row(ANY,        SIZES,          is_.back_under,                              STAY,       do.end_episode,                      "the episode is over"),
    row(ANY,        on.Usage,       (is_.made_room, is_.fitted),                 STAY,       do.forget_rescues,                   "a step has fitted"),
    row(ANY,        on.TurnStarted, (is_.made_room, is_.new_turn),               STAY,       do.forget_rescues,                   "a new turn may need room of its own"),
    row(ANY,        on.Usage,       is_.no_window,                               STAY,       do.report_no_window,                 "no window is known"),
    # A turn that does not fit.
    row(NO_TICKET,  on.Usage,       (is_.overfull, is_.busy),                    STAY,       do.pause,                            "the next request does not fit"),
    row(NO_TICKET,  on.Paused,      (is_.paused, is_.trimmable),                 STAY,       (do.trim, do.lift_hold),             "a trim makes enough room"),
    row(NO_TICKET,  on.Paused,      (is_.paused, is_.rescuable),                 COMPACTING, do.rescue,                           "the paused turn needs room"),
    # Requests and answers.
    row(ANY,        on.Requested,   is_.no_service,                              STAY,       do.refuse_no_service,                "the host cannot compact"),
    row(NORMAL,     on.Requested,   is_.nothing_new,                             STAY,       do.refuse_nothing_new,               "nothing is new since the last compaction"),
    row(UNPLANNED,  on.Requested,   is_.model_stopped,                           STAY,       do.refuse_stopped,                   "failures have stopped compaction for now"),
    row(ANY,        on.Requested,   is_.long_note,                               STAY,       do.refuse_note,                      "the note is too long"),
    row(COMPACTING, on.Requested,   (is_.has_note, is_.idle),                    SCHEDULED,  (do.abort, do.accept),               "the summary must start again with the note"),
    row(UNPLANNED,  on.Requested,   (),                                          SCHEDULED,  do.accept,                           "it was requested"),
    row(PLANNED,    on.Requested,   (),                                          STAY,       do.accept,                           "it was requested, and is planned already"),
    row(ASKING,     on.Answered,    is_.later,                                   WARNED,     do.decline,                          "the user said later"),
    row(ASKING,     on.Answered,    is_.yes,                                     SCHEDULED,  do.take_yes,                         "the user said yes"),
    row(ASKING,     on.Answered,    (),                                          SCHEDULED,  do.take_nobody,                      "there is nobody to ask"),
    row(ASKING,     INTERRUPTED,    (),                                          PENDING,    do.withdraw,                         "a turn or a restart cut the question short"),
    # How a compaction ends.
    row(COMPACTING, on.Finished,    is_.compacted,                               NORMAL,     (do.report_saving, do.start_afresh), "the compaction succeeded"),
    row(COMPACTING, on.Finished,    is_.host_busy,                               SCHEDULED,  do.retry_soon,                       "the host was busy"),
    row(COMPACTING, on.Finished,    is_.cancelled,                               WARNED,     do.decline,                          "the user cancelled it"),
    row(COMPACTING, on.Finished,    (is_.failed, is_.last_try),                  WARNED,     do.give_up,                          "it failed three times in a row"),
    row(COMPACTING, on.Finished,    is_.failed,                                  SCHEDULED,  do.back_off,                         "it failed"),
    row(COMPACTING, on.Finished,    (),                                          WARNED,     do.no_gain,                          "there was nothing to gain, or no service"),
    row(COMPACTING, on.Prompted,    (is_.idle, is_.may_give_way),                SCHEDULED,  (do.abort, do.give_way),             "it gives way to a prompt"),
    row(COMPACTING, on.TurnStarted, (),                                          SCHEDULED,  do.abort,                            "a turn cut the compaction short"),
    row(COMPACTING, on.Restarted,   (is_.again, is_.last_try),                   WARNED,     (do.abort, do.give_up),              "a restart again, the third failure in a row"),
    row(COMPACTING, on.Restarted,   is_.again,                                   SCHEDULED,  (do.abort, do.back_off),             "a restart cut it short again"),
    row(COMPACTING, on.Restarted,   (),                                          SCHEDULED,  (do.abort, do.excuse_restart),       "a restart cut the compaction short"),
    # The history is replaced, or the conversation is closed.
    row(ASKING,     GONE,           (),                                          NORMAL,     (do.withdraw, do.start_afresh),      "the question no longer applies"),
    row(COMPACTING, GONE,           (),                                          NORMAL,     (do.abort, do.start_afresh),         "the compaction is no longer needed"),
    row(NO_TICKET,  GONE,           (),                                          NORMAL,     do.start_afresh,                     "nothing is left to compact"),
    # Guard-only rows: make a plan, or change it.
    row(NO_TICKET,  (),             is_.paused,                                  STAY,       do.resume,                           "the paused turn has nothing to wait for"),
    row(NORMAL,     (),             is_.over,                                    WARNED,     (),                                  "the size is over the threshold"),
    row(WAITING,    (),             is_.outgrown,                                STAY,       do.lift_hold,                        "it has outgrown what held it back"),
    row(WARNED,     (),             is_.under,                                   NORMAL,     (),                                  "the size is under the threshold"),
    row(WARNED,     (),             (is_.wanted, is_.must_wait),                 PENDING,    (),                                  "it is wanted, but needs a task's end or a yes"),
    row(WARNED,     (),             is_.wanted,                                  SCHEDULED,  (),                                  "it is wanted, and nothing is in the way"),
    row(PENDING,    (),             is_.unwanted,                                WARNED,     (),                                  "it is no longer wanted"),
    row(PENDING,    (),             is_.needs_no_answer,                         SCHEDULED,  (),                                  "it needs no question"),
    row(ASKING,     (),             is_.unwanted,                                WARNED,     do.withdraw,                         "the question is no longer wanted"),
    row(ASKING,     (),             is_.needs_no_answer,                         SCHEDULED,  do.withdraw,                         "it no longer needs an answer"),
    row(ASKING,     (),             is_.task_opened,                             PENDING,    do.withdraw,                         "a task is open and it is not urgent"),
    row(ASKING,     (),             is_.timed_out,                               SCHEDULED,  (do.withdraw, do.take_yes),          "confirm_timeout has passed"),
    row(SCHEDULED,  (),             is_.unwanted,                                WARNED,     do.drop_consent,                     "the plan is no longer wanted"),
    row(SCHEDULED,  (),             is_.must_wait,                               PENDING,    do.drop_consent,                     "it now needs a task's end or a yes"),
    # Guard-only rows: announce the plan, and carry it out.
    row(AHEAD,      (),             is_.warning_due,                             STAY,       do.warn,                             "a warning is due"),
    row(PENDING,    (),             (is_.idle, is_.at_a_break, is_.time_to_ask), ASKING,     do.ask,                              "the agent is idle and it is time to ask"),
    row(SCHEDULED,  (),             (is_.idle, is_.at_a_break, is_.rested),      COMPACTING, do.compact,                          "the agent is idle"),
    row(COMPACTING, (),             (is_.timed_out, is_.last_try),               WARNED,     (do.time_out, do.give_up),           "it timed out, the third failure in a row"),
    row(COMPACTING, (),             is_.timed_out,                               SCHEDULED,  (do.time_out, do.back_off),          "it timed out"),
)
# fmt: on
