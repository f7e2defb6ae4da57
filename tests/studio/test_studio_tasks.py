"""Work that outlives its page, and who gets its result."""

import asyncio
import threading

import pytest

from tonewright.studio.tasks import Cancelled, TaskRunner


def never():
    return asyncio.Event().wait()


async def closed():
    pass


@pytest.mark.parametrize("first_connection", [never, closed])
def test_the_latest_follower_alone_gets_the_result(first_connection):
    async def reload():
        tasks, released = TaskRunner(), threading.Event()
        tasks.run_unattended("export", lambda _: released.wait(60) and "report")
        first = asyncio.ensure_future(tasks.follow("export", first_connection))
        await asyncio.sleep(0)
        second = asyncio.ensure_future(tasks.follow("export", never))
        await asyncio.sleep(0)
        released.set()
        with pytest.raises(Cancelled):
            await first
        assert await second == "report"
        assert tasks.unattended() == []
        with pytest.raises(Cancelled):
            await tasks.follow("export", never)
        tasks.close()

    asyncio.run(reload())
