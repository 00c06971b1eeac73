"""What a conversation remembers when DSH restarts. Branches and edited settings are in test_browser.py."""

from tests.dsh.model import Reply
from tests.dsh.rig import OVER, SMALL, STEP, SUMMARISE, Dsh, asked, todos


def test_a_restart_forgets_no_wish_and_no_todo_and_looking_changes_nothing(tmp_path):
    with Dsh(tmp_path) as dsh:
        off, later, working, looked_at = chats = dsh.chat(), asked(dsh), dsh.chat(), dsh.chat()
        off.turn("one", Reply(SMALL))
        off.command("/autocompact off")
        later.answer("Later")
        working.turn("one", todos(500_000, "in_progress"), Reply(500_000))
        working.turn("two", Reply(500_000))
        looked_at.summaries.append(Reply(error="down"))
        looked_at.turn("one", Reply(OVER))
        assert list((dsh.home / "storages" / "idlecompact").iterdir())

        dsh.restart(*chats)
        for chat in chats:
            chat.requests.clear()
            chat.command("/autocompact")
            chat.settle()
            assert chat.kinds == []
        assert "600,000 of" in looked_at.status
        for chat in (off, later, working):
            chat.turn("go on", Reply(OVER))
            assert chat.kinds == [STEP]
        assert off.status.startswith("Automatic compaction is off.")
        assert "Still open: Write the parser" in working.status
        looked_at.command("/autocompact now")
        looked_at.settle()
        assert looked_at.kinds == [SUMMARISE]
