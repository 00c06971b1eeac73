from idlecompact.adapters.history.pool import Pool
from tests.store.rig import App


def test_the_pool_releases_the_least_used_conversation_but_none_at_work():
    pool = Pool(App("a").chat, size=3)
    with pool.get("busy").driver.turn():
        for key in "abac":
            pool.get(key)
        assert [key for key in ("busy", "a", "b", "c") if pool.peek(key)] == ["busy", "a", "c"]


def test_the_pool_releases_a_conversation_that_has_been_idle_too_long():
    pool = Pool(App("a").chat, seconds=0)
    first = pool.get("a")
    assert pool.get("a") is first
    pool.get("b")
    assert pool.peek("a") is None


def test_with_no_store_more_conversations_than_the_pool_holds_lose_no_summary():
    app = App("a", notify=None)
    app.configure("0", language="zh")
    for number in range(1050):
        app.turn(80, str(number))
        assert app.settle(str(number), 30)
    assert {app.turn(20, str(number)) for number in range(1050)} == {"by a"}
    assert (len(app.jobs), len(app._pool), app.status_data("0")["language"]) == (1050, 1000, "zh")
