"""The scripted model, with a script for each DSH session."""

from collections import deque

from tests import coding_model
from tests.coding_model import NOTICE, SUMMARY, Hold, Reply, Request, Script

__all__ = ["NOTICE", "SUMMARY", "Hold", "Model", "Reply", "Script"]


class Model(coding_model.Model):
    def __init__(self):
        super().__init__()
        self.scripts, self._expected = {}, deque()

    def expect(self, *steps):
        """The script for the next session that DSH names by itself, such as a subagent's."""
        script = Script()
        script.steps.extend(steps)
        self._expected.append(script)
        return script

    def reply_to(self, headers, body):
        session = headers["x-deepseek-harness-session-id"]
        if session not in self.scripts:
            self.scripts[session] = self._expected.popleft() if self._expected else Script()
        kind = "summary" if headers["x-deepseek-harness-compact"] else "step"
        return self.scripts[session].reply_to(Request(kind, body))
