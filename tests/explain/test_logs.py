"""`idlecompact simulate` on the logs of coding agents: as the real hosts write them, and in older forms."""

import json
import subprocess
import tracemalloc
from contextlib import closing
from datetime import UTC, datetime

import pytest

from idlecompact.explain import sources
from tests import hosts
from tests.acp.agents import plan
from tests.acp.rig import Editor
from tests.coding_model import Model, Reply
from tests.dsh.rig import Dsh, work
from tests.explain.rig import RESAVED


@pytest.fixture
def simulate(cli):
    def run(*args):
        status, out, err = cli("simulate", "--json", *args)
        assert (status, err) == (0, "")
        (host,) = json.loads(out)["hosts"]
        return host

    return run


def growth(*paths):
    found = sources.load(paths, pytest.fail)
    return [[turn.growth for turn in each.turns if not turn.repeated] for each in found]


def happened(host):
    return host["happened"]["compactions"], host["happened"]["interruptions"]


# Logs that the real hosts write. Each has cached tokens, a compaction in a turn, and a reply with no usage.


@pytest.mark.parametrize(
    ("agent", "variable"), [("claude", "CLAUDE_CONFIG_DIR"), ("codex", "CODEX_HOME")], ids=["claude", "codex"]
)
def test_claude_code_and_codex(simulate, tmp_path, monkeypatch, agent, variable):
    with closing(Model()) as model, Editor.real(agent, tmp_path, model, proxy=None) as editor:
        chat, first = editor.chat(), plan(agent, 30_000, "pending")
        first.aside, first.cached = "Let me see.", 20_000
        model.script.steps.extend([first, Reply(40_000, cached=30_000, output=7)])
        chat.say("one")
        if agent == "claude":
            subagent = {"description": "look", "prompt": "look", "run_in_background": False}
            model.script.steps.extend([Reply(41_000, "Agent", subagent), Reply(99_000)])
        else:
            model.script.steps.append(plan(agent, 41_000, "pending"))
        model.script.steps.append(Reply(43_000))
        chat.say("two")
        chat.say("/compact")
        model.script.steps.extend([plan(agent, 185_000, "completed"), Reply(26_000), Reply(0)])
        chat.say("three")
        chat.say("four")
        editor.call(editor.agent.close_session(chat.name))
    monkeypatch.setenv(variable, str(tmp_path / f".{agent}"))
    assert growth(tmp_path / f".{agent}" / {"claude": "projects", "codex": "sessions"}[agent]) == [
        [[0, 10_000], [1_000, 2_000], [0, 0]]
    ]
    assert happened(simulate(agent)) == (2, 1)


def test_pi(simulate, tmp_path, monkeypatch):
    folder, env = tmp_path / ".pi/agent", hosts.environment(tmp_path)
    folder.mkdir(parents=True)
    with closing(Model()) as model:
        provider = {"baseUrl": f"{model.url}/v1", "api": "openai-completions", "apiKey": "scripted"}
        provider["models"] = [{"id": "scripted", "contextWindow": 200_000}]
        (folder / "models.json").write_text(json.dumps({"providers": {"scripted": provider}}))
        (folder / "settings.json").write_text('{"compaction": {"keepRecentTokens": 5}}')
        read = "read", {"path": "nothing"}
        steps = Reply(30_000, *read, cached=20_000), Reply(40_000), Reply(190_000, *read), Reply(26_000)
        model.script.steps.extend(steps)
        command = ["pi", "-p", "--provider", "scripted", "--model", "scripted", "one " * 50, "two " * 50, "3"]
        subprocess.run(command, env=env, cwd=tmp_path, stdin=subprocess.DEVNULL, check=True)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("PI_CODING_AGENT_DIR", raising=False)
    assert growth(folder / "sessions") == [[[0, 10_000], [150_000, 0]]]
    assert happened(simulate("pi")) == (1, 1)


def test_dsh(cli, simulate, tmp_path, monkeypatch):
    with Dsh(tmp_path, plugin=False) as dsh:
        chat = dsh.chat()
        chat.turn("one", work(30_000, cached=20_000), Reply(40_000))
        chat.command("/compact")
        chat.turn("two", work(26_000), Reply(27_000))
        chat.turn("three", Reply(0))
    monkeypatch.setenv("DSH_HOME", str(dsh.home))
    assert growth(dsh.home / "sessions") == [[[0, 10_000], [0, 1_000]]]
    found = simulate("dsh")
    assert (happened(found), found["windows"]) == ((1, 0), [1_000_000])

    (log,) = dsh.home.rglob("*.jsonl.zstd")
    log.write_bytes(log.read_bytes()[:-5])  # as while DSH is writing
    status, out, err = cli("simulate", "dsh")
    assert (status, "2 turns, 4 steps" in out, "the line is cut off" in err) == (0, True, True)


# Other forms.


def write(path, records):
    """A number among the records moves the clock, which otherwise ticks 5 s a record."""
    now, lines = 1_800_000_000, []
    for record in records:
        now += record if isinstance(record, int) else 5
        if isinstance(record, dict):
            lines.append(json.dumps({"timestamp": datetime.fromtimestamp(now, UTC).isoformat(), **record}))
    path.write_text("\n".join(lines) + "\n")
    return path


def user(content="a prompt", **more):
    return {"type": "user", "sessionId": "s", "message": {"content": content}, **more}


def reply(name, tokens, block="text", **more):
    usage = {"input_tokens": 1, "cache_read_input_tokens": tokens - 3, "cache_creation_input_tokens": 2}
    return {
        "type": "assistant",
        "message": {"id": name, "usage": usage, "content": [{"type": block}]},
        **more,
    }


def claude_log(turns, steps=4, rise=3_000):
    """It grows until Claude Code compacts it, at 167,000."""
    size = 30_000
    for turn in range(turns):
        yield from (300, user())
        for step in range(steps):
            if (size := size + rise) > 167_000:
                yield from (55, {"type": "system", "subtype": "compact_boundary"})
                size = 62_000 + rise
            yield reply(f"{turn}-{step}", size)


def test_the_traps_in_claude_codes_log(path):
    first = [user(), reply("a", 30_000), reply("a", 30_000, "tool_use")]
    in_the_turn = [
        user([{"type": "tool_result"}]),
        user(isMeta=True),
        user(isCompactSummary=True),
        user("<command-name>/cost</command-name>"),
        user(isSidechain=True),
        reply("sub", 90_000, isSidechain=True),
        {"type": "assistant", "message": {"id": "error", "usage": {"input_tokens": 0}}},
        {"type": "a kind from the future", "message": 7, "timestamp": None},
    ]
    commands = [user("<command-name>/model</command-name>"), user("<local-command-stdout>")]
    resumed = [*first, 600, user("a character cut in two: \ud83d"), reply("c", 37_000)]
    write(path, [{"type": "unknown"}, *first, *in_the_turn, reply("b", 32_000), *commands, *resumed])
    (found,) = sources.load([path], pytest.fail)
    assert [turn.growth for turn in found.turns] == [[0, 2_000], [5_000]]
    assert (found.prompt, found.turns[0].pause) == (30_000, 630)


def test_what_a_branch_repeats_is_replayed_but_counted_once(simulate, tmp_path):
    alone = simulate(write(tmp_path / "a.jsonl", claude_log(30)))
    longer = simulate(write(tmp_path / "b.jsonl", claude_log(40)))
    both = simulate(tmp_path)
    assert alone["happened"]["compactions"] < both["happened"]["compactions"]
    assert (both["turns"], both["happened"]) == (40, longer["happened"])
    assert both["results"][0]["compactions"] == longer["results"][0]["compactions"]


def test_an_older_codex_log(path):
    def count(last, total):
        info = {"last_token_usage": {"input_tokens": last, "cached_input_tokens": 20_000}}
        info |= {"total_token_usage": {"input_tokens": total}, "model_context_window": 272_000}
        return {"type": "event_msg", "payload": {"type": "token_count", "info": info}}

    prompt = {"type": "event_msg", "payload": {"type": "user_message"}}
    empty = {"type": "event_msg", "payload": {"type": "token_count", "info": None}}
    steps = [count(30_000, 30_000), count(30_000, 30_000), count(31_000, 61_000)]
    write(path, [prompt, empty, *steps, prompt, count(31_000, 61_000), count(35_000, 96_000)])
    assert growth(path) == [[[0, 1_000], [4_000]]]
    assert sources.load([path], pytest.fail)[0].window == 272_000


def test_it_shows_what_happened_beside_what_would_have_and_advises(cli, simulate, path):
    found = simulate(write(path, claude_log(100)))
    alone, default = found["results"][:2]
    assert found["happened"] == {"compactions": 11, "interruptions": 8, "wait_seconds": 660}
    assert (alone["compactions"], alone["interruptions"], alone["wait_seconds"]) == (11, 8, 660)
    assert default["interruptions"] == 0
    assert [row["key"] for row in found["results"][2:]] == ["at-0.5", "at-0.6", "at-0.7", "at-0.8"]
    out = cli("simulate", path)[1]
    assert "what really happened" in out
    assert f"Keep the default threshold: 0 of {default['compactions']} summaries would fall in a turn" in out
    assert simulate(write(path, claude_log(40, steps=17)))["advice"].startswith("Set threshold_ratio = 0.")


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
def test_a_resaved_log_gives_the_same_result(simulate, path, resave):
    clean = simulate(write(path, claude_log(20)))
    path.write_bytes(resave(path.read_bytes()))
    assert simulate(path) == clean


def test_an_unreadable_log_is_named_and_skipped(cli, tmp_path):
    write(tmp_path / "good.jsonl", claude_log(3))
    (tmp_path / "binary.jsonl").write_bytes(b"\xff\xfe\x00binary")
    (tmp_path / "other.jsonl").write_text('{"display": "something else"}\n')
    (tmp_path / "broken.jsonl.zstd").write_text("not compressed")
    (tmp_path / "gone.jsonl").symlink_to("nowhere")
    status, out, err = cli("simulate", tmp_path)
    assert (status, "1 conversation, 3 turns" in out) == (0, True)
    named = [line.split(": ")[1].rpartition("/")[2] for line in err.splitlines()]
    assert named == ["binary.jsonl", "broken.jsonl.zstd", "gone.jsonl", "other.jsonl"]


def test_a_host_without_logs_says_where_it_looked(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    assert f"codex has no logs in {tmp_path}/sessions" in cli("simulate", "codex")[2]


def test_it_keeps_no_text(path):
    write(path, [each for n in range(200) for each in (user("x" * 100_000), reply(str(n), 30_000))])
    tracemalloc.start()
    sources.load([path], pytest.fail)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 5
