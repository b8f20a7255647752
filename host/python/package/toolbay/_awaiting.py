"""Drives an asyncio call. Its async callbacks run on the caller's loop, and the others in threads of their own."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any

from . import _background
from ._blocking import outcome_of_a_thread
from ._callbacks import Callbacks, Job, is_async
from ._native import Request, Result, Task
from ._types import Invocation


async def in_a_thread(function: Callable[..., Any], arguments: list[Any]) -> Any:
    """Leaves the loop free meanwhile."""
    return await asyncio.wrap_future(outcome_of_a_thread(lambda: function(*arguments)))


async def run_job(job: Job) -> str | None:
    """Returns the text of its failure."""
    try:
        if is_async(job.function) or job.request.kind == "progress":
            value = job.function(*job.arguments)
        else:
            value = await in_a_thread(job.function, job.arguments)
        job.succeed(await value if inspect.isawaitable(value) else value)
    except Exception as error:
        return job.fail(error)
    return None


class AwaitedCall:
    """One call."""

    def __init__(self, task: Task, number: int, callbacks: Callbacks) -> None:
        self._task = task
        self._number = number
        self._callbacks = callbacks
        self._loop = asyncio.get_running_loop()
        self._jobs: set[asyncio.Task[Any]] = set()
        self._returned: dict[int, asyncio.Future[Result]] = {}
        """What each `next` of a hook gives, by its number."""

    async def run(self, step: Request | Result | None) -> Result:
        """Goes on from a first `step`. Cancelling this cancels the tool, and its callbacks."""
        try:
            while not isinstance(step, Result):
                if step is not None and (failure := await self._serve(step)):
                    self._task.cancel()
                    return Result(failure, is_error=True)
                step = await self._next_step()
            return step
        finally:
            _background.waiting.pop(self._number, None)
            self._task.cancel()
            for unfinished in [*self._jobs, *self._returned.values()]:
                unfinished.cancel()

    async def _next_step(self) -> Request | Result | None:
        woken = asyncio.Event()
        _background.waiting[self._number] = lambda: self._wake(woken)
        step = self._task.step(self._number)
        if step is None:
            await woken.wait()
        return step

    def _wake(self, woken: asyncio.Event) -> None:
        self._loop.call_soon_threadsafe(woken.set)

    async def _serve(self, request: Request) -> str | None:
        """Returns the text of a failure that the host does not learn of by itself."""
        if (returned := request.result) is not None:
            waiting = self._returned.pop(request.number, None)
            if waiting is not None and not waiting.done():
                waiting.set_result(returned)
            return None
        job = self._callbacks.job(request)
        # Reports keep their order, and all come before the result.
        if request.kind == "progress":
            return await run_job(job)
        if request.kind == "hook":
            job.arguments.append(self._next_for(job))
        running = self._loop.create_task(run_job(job))
        self._jobs.add(running)
        running.add_done_callback(lambda _: self._end_job(running, request))
        return None

    def _end_job(self, job: asyncio.Task[Any], request: Request) -> None:
        self._jobs.discard(job)
        if job.cancelled():
            request.fail("the app's callback was cancelled")

    def _next_for(self, job: Job) -> Any:
        async def await_next(call: Invocation) -> Result:
            number = job.run_next(call)
            if number is None:
                return Result.refused("The call is over.")
            self._returned[number] = self._loop.create_future()
            return await self._returned[number]

        def run_next(call: Invocation) -> Result:
            return asyncio.run_coroutine_threadsafe(await_next(call), self._loop).result()

        return await_next if is_async(job.function) else run_next
