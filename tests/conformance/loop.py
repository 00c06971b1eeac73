"""An event loop in a thread, for an async host whose turns can be stopped."""

import asyncio
import threading
from collections import defaultdict


class Loop:
    def __init__(self):
        self.loop, self.tasks, self.locks = asyncio.new_event_loop(), {}, defaultdict(asyncio.Lock)
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()

    def run(self, conversation, turn):
        """Run a coroutine to its end. Those of one conversation take turns, in order of arrival."""

        async def alone():
            async with self.locks[conversation]:
                self.tasks[conversation] = asyncio.current_task()
                return await turn

        return asyncio.run_coroutine_threadsafe(alone(), self.loop).result()

    def stop(self, conversation):
        self.loop.call_soon_threadsafe(self.tasks[conversation].cancel)

    def close(self):
        async def drain():
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)
            await self.loop.shutdown_asyncgens()

        self.run(None, drain())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()
