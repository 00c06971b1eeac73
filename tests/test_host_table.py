"""Names the test behind each cell of the README's table of hosts. None stands for a dash."""

import re
from pathlib import Path
from pkgutil import resolve_name

import pytest


def library(suite, workers):
    """Each of these passes the conformance suite."""
    names = (
        "test_15_and_16_one_warning_and_no_extra_request",
        "test_01_waits_for_the_task_and_then_asks",
        "test_18_later_means_quiet_until_growth",
        "test_13_and_17_repeated_requests_make_one_compaction",
        None,
        "test_a_trim_comes_before_a_rescue_and_loses_nothing",
        "test_a_compaction_gives_way_to_a_prompt_and_follows_that_turn",
    )
    return [*(name and f"{suite}.{name}" for name in names), workers]


def coding_agent(warns, waits, asks, tool, command, gives_way):
    return [warns, waits, asks, tool, command, None, gives_way, None]


BOTH = "plugins.test_both:"
TESTS = {
    "messages": library(
        "messages.test_conformance:TestClaude",
        "messages.test_adapter:test_another_worker_uses_the_summary_on_a_history_that_went_through_json",
    ),
    "pydantic-ai": library(
        "conformance.test_pydantic_ai:TestClaude",
        "pydantic_ai.test_service:test_two_workers_pay_for_the_same_summaries_as_one",
    ),
    "langchain": library(
        "conformance.test_langchain:TestAnthropic",
        "langchain.test_store:test_with_a_store_a_turn_waits_for_another_workers_summary_and_uses_it",
    ),
    "openai-agents": library(
        "conformance.test_openai_agents:TestChat",
        "openai_agents.test_runs:test_a_summary_in_the_store_serves_another_worker",
    ),
    "dsh-plugin": coding_agent(
        "dsh.test_plugin:test_one_warning_and_a_notice_that_costs_no_request",
        "dsh.test_plugin:test_a_todo_stays_open_until_the_model_completes_or_replaces_it",
        "dsh.test_plugin:test_open_todos_hold_it_back_and_finished_ones_lead_to_the_question",
        "dsh.test_plugin:test_compact_now_schedules_one_compaction_at_any_size",
        "dsh.test_plugin:test_autocompact_off_and_on",
        "dsh.test_gate:test_a_compaction_gives_way_to_a_person_and_follows_that_turn",
    ),
    "pi": coding_agent(
        BOTH + "test_it_warns_lets_the_turn_finish_and_compacts_at_idle",
        "plugins.test_pi:test_tasks_hold_it_back_and_a_yes_waits_for_a_moment_at_which_no_prompt_is_refused",
        "plugins.test_pi_terminal:test_it_warns_asks_and_compacts_at_once_on_a_yes",
        BOTH + "test_the_models_tool_schedules_it_and_its_note_reaches_the_summariser",
        "plugins.test_pi_terminal:test_now_compacts_with_the_users_note_and_stop_ends_it",
        "plugins.test_pi_terminal:test_a_summary_gives_way_to_a_typed_prompt",
    ),
    "claude-code": coding_agent(
        BOTH + "test_it_warns_lets_the_turn_finish_and_compacts_at_idle",
        "plugins.test_claude_code:test_work_in_the_background_is_a_task",
        "plugins.test_claude_code:test_it_waits_for_the_task_list_then_asks_with_the_saving",
        BOTH + "test_the_models_tool_schedules_it_and_its_note_reaches_the_summariser",
        "plugins.test_claude_code:test_clear_starts_afresh_and_now_takes_a_note",
        None,
    ),
    "acp": coding_agent(
        "acp.test_agents:test_it_warns_compacts_after_the_turn_and_holds_a_prompt",
        "acp.test_agents:test_it_waits_for_the_plan_and_then_asks",
        "acp.test_agents:test_it_waits_for_the_plan_and_then_asks",
        "acp.test_agents:test_the_model_can_call_compact_now",
        "acp.test_agents:test_off_is_obeyed",
        "acp.test_agents:test_it_gives_way_to_a_prompt_where_the_agent_can_stop",
    ),
}


@pytest.mark.parametrize("readme", ["README.md", "README.zh.md"])
def test_a_cell_is_a_dash_or_has_a_test(readme):
    text = (Path(__file__).parent.parent / readme).read_text(encoding="utf-8")
    rows = re.findall(r"^\| \[[^]]+\]\(docs/([\w-]+)\.md\) \| ((?:[^|\n]+\|){8})$", text, re.MULTILINE)
    dashes = {page: [cell.strip() == "\N{EN DASH}" for cell in row.split("|")[:-1]] for page, row in rows}
    assert dashes == {page: [name is None for name in names] for page, names in TESTS.items()}


@pytest.mark.parametrize("host", TESTS)
def test_each_test_exists(host):
    for name in filter(None, TESTS[host]):
        assert callable(resolve_name(f"tests.{name}"))
