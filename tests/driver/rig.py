import threading
import time


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "still waiting after 30 s"
        time.sleep(0.001)


def our_threads():
    return {thread for thread in threading.enumerate() if thread.name == "idlecompact"}


class Clock:
    now = 0.0

    def __call__(self):
        return self.now
