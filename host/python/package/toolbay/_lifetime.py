"""What a host and its views share, and what ends when the last of them is closed or collected."""

import contextlib
import functools
import sys
import threading
import weakref
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Any

from . import _background
from ._blocking import run_job, wait_for
from ._callbacks import Callbacks, Job, is_async
from ._native import Changes, Inbox, NativeHost
from ._options import HostOptions

if TYPE_CHECKING:
    import asyncio


class AppLoop:
    """The app's event loop, for the async callbacks that belong to no call."""

    def __init__(self) -> None:
        self.loop: asyncio.AbstractEventLoop | None = None
        self._thread = 0
        self._blockers: list[None] = []

    def note(self) -> None:
        """Takes this thread's loop, if one runs."""
        if "asyncio" in sys.modules:
            with contextlib.suppress(RuntimeError):
                self.loop = sys.modules["asyncio"].get_running_loop()
                self._thread = threading.get_ident()

    def blocked_if_here(self) -> contextlib.AbstractContextManager[None]:
        """Around a blocking call, which holds the loop up only on the loop's own thread."""
        return self.blocked() if self._thread == threading.get_ident() else contextlib.nullcontext()

    @contextlib.contextmanager
    def blocked(self) -> Iterator[None]:
        """Around work that may wait for a service, and may do so on the loop's own thread."""
        self._blockers.append(None)
        try:
            yield
        finally:
            self._blockers.pop()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Calls an async `function` on the loop if that is free, and else on one of this thread's own."""
        loop = self.loop
        if is_async(function) and loop is not None and loop.is_running() and not self._blockers:
            return sys.modules["asyncio"].run_coroutine_threadsafe(function(*arguments), loop).result()
        value = function(*arguments)
        return wait_for(value) if isinstance(value, Awaitable) else value


class Lifetime:
    """Starts a host. No thread that it starts refers to it, so an unused host can be collected."""

    def __init__(self, host_options: HostOptions, callbacks: Callbacks) -> None:
        self.host_options = host_options
        self.callbacks = callbacks
        self.app_loop = AppLoop()
        self.inbox = Inbox()
        _background.start()
        if callbacks.services:
            _serve(self.inbox, callbacks, self.app_loop)
        try:
            self.native = NativeHost(host_options, self.inbox)
        except BaseException:
            self.inbox.close()
            raise
        self.app_loop.note()
        # This also runs when the interpreter exits.
        self.close = weakref.finalize(self, _close, self.native, self.inbox, self.app_loop)


def _close(native: NativeHost, inbox: Inbox, app_loop: AppLoop) -> None:
    with app_loop.blocked():
        native.close()
    inbox.close()


def _serve(inbox: Inbox, callbacks: Callbacks, app_loop: AppLoop) -> None:
    """Runs the services that constructors, listeners and resources ask for, each in a thread of its own."""
    number = next(_background.numbers)

    def look() -> None:
        while request := _background.next_or_later(inbox.take, number, look):
            job = callbacks.job(request)
            on_the_loop = Job(request, app_loop.call, [job.function, *job.arguments])
            try:
                _background.in_background("toolbay-callback", functools.partial(run_job, on_the_loop))
            except RuntimeError as error:
                request.fail(f"the app cannot run the service: {error}")

    look()


def follow(changes: Changes, app_loop: AppLoop, host: Callable[[], Any], on_change: Callable[[Any], object]) -> None:
    """Calls `on_change` with `host()` after each change, one call at a time."""
    number = next(_background.numbers)

    def look() -> None:
        while _background.next_or_later(changes.take, number, look):
            try:
                return _background.in_background("toolbay-changes", tell)
            except RuntimeError:
                _background.logger.exception("the app's on_change could not be run")

    def tell() -> None:
        try:
            if (current := host()) is not None:
                app_loop.call(on_change, current)
        except Exception:
            _background.logger.exception("the app's on_change raised")
        look()

    look()
