"""The package's two lasting threads. One wakes whatever waits for a host. The other hands log lines to `logging`,
whose handlers may block.
"""

import atexit
import itertools
import logging
import os
import threading
from collections.abc import Callable
from typing import TypeVar

from . import _native

logger = logging.getLogger("toolbay")

numbers = itertools.count(1)
"""Each call has one, which names its wake-ups. So have a host's services, and its `on_change`."""

waiting: dict[int, Callable[[], None]] = {}
"""What to do on a wake-up, by its number."""

_T = TypeVar("_T")
_LOGS = 0
_lock = threading.RLock()
_has_logs = threading.Event()
_is_started = False


def start() -> None:
    """Also tells the module the level of the logger `toolbay`."""
    global _is_started
    _native.set_log_level(min(logger.getEffectiveLevel(), logging.CRITICAL))
    with _lock:
        if not _is_started:
            _is_started = True
            in_background("toolbay", _serve)
            in_background("toolbay-logs", _pass_logs_on)


def in_background(name: str, work: Callable[[], object]) -> None:
    """Such a thread never keeps the interpreter from exiting."""
    threading.Thread(target=work, name=name, daemon=True).start()


def next_or_later(source: Callable[[int], _T | None], number: int, again: Callable[[], None]) -> _T | None:
    """The next item of `source`. If it has none yet, a lasting thread calls `again` once it may have."""
    waiting[number] = again
    try:
        return source(number)
    except EOFError:
        waiting.pop(number, None)
        return None


def _serve() -> None:
    while True:
        for number in _native.wait_for_wakeups():
            try:
                if number == _LOGS:
                    _has_logs.set()
                elif wake := waiting.pop(number, None):
                    wake()
            except Exception:
                # The loop may be closed. The others still need this thread.
                logger.debug("a wake-up was lost", exc_info=True)


def _pass_logs_on() -> None:
    while _has_logs.wait():
        _has_logs.clear()
        try:
            flush_logs()
        except Exception:
            # A filter of the app's may be at fault.
            logger.debug("a log line was lost", exc_info=True)


def flush_logs() -> None:
    """Returns when `logging` has every line so far, even those that another thread has taken."""
    with _lock:
        lines, dropped = _native.take_logs()
        try:
            for level, toolkit, text, root in lines:
                own = logger.getChild(f"plugin.{toolkit}") if toolkit else logger
                own.log(level, "%s", text, extra={"root": root})
            if dropped:
                logger.warning("%d log lines were dropped, as they came faster than `logging` took them", dropped)
        finally:
            _native.logs_handled(len(lines))


def _with_a_root(record: logging.LogRecord) -> bool:
    """Lets a format name `%(root)s`, also for a record that is about no one host."""
    vars(record).setdefault("root", None)
    return True


def _after_fork() -> None:
    global _has_logs, _is_started, _lock
    _has_logs = threading.Event()
    _is_started = False
    _lock = threading.RLock()
    waiting.clear()
    _native.after_fork()


logger.addFilter(_with_a_root)
atexit.register(_native.AtExit())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
