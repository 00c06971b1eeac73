"""What is particular to Claude Code, through the Agent SDK and its command line."""

import subprocess

from tests.coding_model import Reply
from tests.plugins.rig import OVER, history


def cli(claude, *args):
    command = [*claude.program, *args]
    return subprocess.run(command, env=claude.env, cwd=claude.home, input="", capture_output=True, text=True)


def test_it_passes_validation_and_doctor_sees_it_disabled(claude):
    claude.install()
    validated = cli(claude, "plugin", "validate", claude.home / claude.plugin)
    assert (validated.returncode, "Validation passed" in validated.stdout) == (0, True)
    assert claude.idlecompact("doctor", "claude-code").stdout.count("ok ") == 3
    assert cli(claude, "plugin", "disable", "idlecompact@skills-dir").returncode == 0
    doctor = claude.idlecompact("doctor")
    assert (doctor.returncode, "claude plugin enable" in doctor.stdout) == (1, True)


def test_it_waits_for_the_task_list_then_asks_with_the_saving(claude):
    claude.install().start().ready()
    create = Reply(OVER, "TaskCreate", {"subject": "Ship it", "description": "All of it"})
    complete = Reply(OVER, "TaskUpdate", {"taskId": "1", "status": "completed"})
    claude.script.steps.extend([create, Reply(OVER), complete, Reply(OVER)])
    claude.say("first")
    assert "Still open: Ship it" in claude.command("status")
    assert not claude.questions()
    claude.say("second")
    assert "saving about" in claude.until(claude.questions)[0]
    claude.answer("Compact")
    claude.compacted()
    assert history(claude.script) == ["step"] * 4 + ["summary"]


def test_work_in_the_background_is_a_task(claude):
    claude.install().start().ready()
    job = {
        "command": "until [ -e built ]; do sleep 0.2; done",
        "description": "Watch the build",
        "run_in_background": True,
    }
    claude.script.steps.extend([Reply(OVER, "Bash", job), Reply(OVER), Reply(OVER)])
    claude.say("first")
    assert "Still open: Watch the build" in claude.command("status")
    (claude.home / "built").touch()
    claude.until(claude.questions)


def test_a_prompt_passes_an_open_question(claude):
    claude.install('confirm = "always"').start().ready()
    claude.script.steps.extend([Reply(OVER), Reply(OVER, text="Heard.")])
    claude.say("first")
    claude.until(claude.questions)
    assert claude.say("second") == "Heard."
    claude.answer("Compact")
    claude.compacted()
    assert len(claude.questions()) == 1


def test_with_nobody_to_ask_it_goes_ahead(claude):
    claude.install('confirm = "always"').start(plain=True)
    claude.script.steps.append(Reply(OVER))
    claude.say("first")
    claude.until(lambda: "summary" in claude.script.kinds)


def test_an_application_that_reads_one_response_at_a_time_gets_its_own_answers(claude):
    assert claude.idlecompact("install", "claude-code", "--to", claude.home / "plugin").returncode == 0
    plugins = [{"type": "local", "path": str(claude.home / "plugin")}]
    claude.start(plain=True, plugins=plugins, setting_sources=[], wait_for_background_agents=True)
    sizes = [OVER] * 4
    claude.script.steps.extend(Reply(size, text=f"Answer {n}") for n, size in enumerate(sizes))
    for n in range(len(sizes)):
        claude.send(f"prompt {n}")
    claude.until(lambda: len(claude.of("returned")) == len(sizes))
    read = [
        e.get("result")
        for e in claude.events
        if e["type"] in ("ResultMessage", "returned") and not e.get("origin")
    ]
    assert read == [each for n in range(len(sizes)) for each in (f"Answer {n}", None)]
    assert "summary" in claude.script.kinds


def test_a_program_that_has_not_opted_in_is_left_alone(claude):
    del claude.env["IDLECOMPACT_SDK"]
    claude.install().script.steps.extend([Reply(OVER)] * 3)
    assert cli(claude, "--model", "claude-sonnet-4-5", "-p", "only").stdout == "Done.\n"
    claude.start(plain=True)
    assert [claude.say("first"), claude.say("second")] == ["Done."] * 2
    assert (claude.script.kinds, claude.shown(), claude.engine()) == (["step"] * 3, [], None)
    claude.close()

    (claude.home / claude.plugin).rename(claude.home / "plugin")
    claude.start(plugins=[{"type": "local", "path": str(claude.home / "plugin")}]).say("first")
    claude.told("IDLECOMPACT_SDK=1")


def test_claude_codes_own_trigger_and_commands_still_work(claude):
    claude.env["CLAUDE_CODE_AUTO_COMPACT_WINDOW"] = "200000"
    claude.install().start().ready()
    assert "Auto-compact window" in claude.say("/autocompact")
    assert "Threshold: 133,600" in claude.say("/idlecompact")
    claude.say("first")
    claude.script.steps.extend([Reply(175_000, *claude.work), Reply(9000, text="Saved.")])
    assert claude.say("second") == "Saved."
    assert "9,000" in claude.command("status")
    assert history(claude.script) == ["step", "step", "summary", "step"]


def test_clear_starts_afresh_and_now_takes_a_note(claude):
    claude.install().start().ready().command("off")
    claude.say("/clear")
    assert "is off" not in claude.command("status")
    claude.script.steps.append(Reply(20_000))
    claude.say("first")
    assert "scheduled" in claude.command("now keep the API names")
    claude.compacted()
    assert "keep the API names" in claude.script.requests[-1].text


def test_a_subagents_turn_and_size_are_not_the_conversations(claude):
    claude.install().start().ready()
    task = {"description": "Look", "prompt": "Look around", "subagent_type": "general-purpose"}
    inner = [Reply(OVER, claude.tool), Reply(OVER, text="Found it.")]
    claude.script.steps.extend(
        [Reply(9000, "Agent", task | {"run_in_background": False}), *inner, Reply(9500)]
    )
    claude.say("first")
    assert "Only the main conversation" in claude.script.requests[2].text
    assert "9,500" in claude.command("status")
    assert (claude.script.kinds, claude.shown()) == (["step"] * 4, [])
