"""`Host`, which is also the type of a view."""

from __future__ import annotations

import functools
import json
import os
import weakref
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _background, _bundled, _native
from ._blocking import BlockingCall, wait_for
from ._callbacks import Callbacks, is_async
from ._inputs import as_list, call_options, calls_in, check_text, checked_fields
from ._json import dumps
from ._lifetime import Lifetime, follow
from ._managing import AnyPath, Managing, read_catalog
from ._native import Result
from ._options import HostOptions

if TYPE_CHECKING:
    from pathlib import Path

    from typing_extensions import Self, Unpack

    from ._types import (
        Arguments,
        CallOptions,
        Dialect,
        Hook,
        Isolation,
        OnAsk,
        OnConfirm,
        Question,
        Schema,
        Service,
        Status,
        Tool,
    )


class Host(Managing):
    """Loads toolkits, and calls their tools. Any number of threads and event loops may share one.

    Args:
        root: The folder that tools work in, with its settings and plugins in `.toolbay/`. Without one, tools work in
            the working directory, and no `.toolbay/` is read.
        trust: Accept what a repository tracks in `.toolbay/`, which otherwise waits for `toolbay trust`.
        plugins: More folders of plugins, or names of first-party plugins, such as "math". One of those that asks for
            any permission is sandboxed.
        isolation: Where the toolkits run. The settings can give one more isolation, but not less.
        max_permissions: The most that any plugin gets, as in {"net": ["*"], "state": True}. All are then sandboxed.
        idle_timeout: Seconds without work after which a worker is stopped, until the next call.
        config: The settings of each toolkit, laid over those in the file.
        audit: A file, relative to the root, that gets a line for each call.
        watch: Reload whenever a plugin or the settings change.
        on_change: Gets this host after each change to its tools or statuses, in a background thread.
        hooks: Each is `hook(call, next)`, and wraps every call. The first is the outermost.
        services: Each is `service(caller, input)`, which plugins can call by its name.
        on_confirm: Returns True or False for a call that needs a person's consent.
        on_ask: Returns the fields that answer a tool's question, or None to decline.
    """

    def __init__(
        self,
        root: AnyPath | None = None,
        *,
        trust: bool = False,
        plugins: Iterable[AnyPath] = (),
        isolation: Isolation | None = None,
        max_permissions: Mapping[str, Any] | None = None,
        idle_timeout: float | None = None,
        config: Mapping[str, Mapping[str, Any]] | None = None,
        audit: AnyPath | None = None,
        watch: bool = False,
        on_change: Callable[[Host], object] | None = None,
        hooks: Iterable[Hook] = (),
        services: Mapping[str, Service] | None = None,
        on_confirm: OnConfirm | None = None,
        on_ask: OnAsk | None = None,
    ) -> None:
        callbacks = Callbacks(as_list("hooks", hooks), dict(services or {}), on_confirm, on_ask).checked()
        if on_change is not None and not callable(on_change):
            raise TypeError(f"on_change must be a function, not {type(on_change).__name__}")
        plugins = as_list("plugins", plugins)
        host_options = HostOptions(
            root=None if root is None else os.path.abspath(os.path.expanduser(root)),
            trust=trust,
            plugins=[_bundled.plugins_folder(given, watch) for given in plugins if not _bundled.bundled_folder(given)],
            first_party=list(dict.fromkeys(str(given) for given in plugins if _bundled.bundled_folder(given))),
            worker=_bundled.PROGRAM,
            isolation=isolation,
            max_permissions=dumps(max_permissions),
            idle_timeout=idle_timeout,
            config=dumps(config or {}),
            audit=None if audit is None else os.fspath(audit),
            watch=watch,
            hooks=len(callbacks.hooks),
            services=list(callbacks.services),
        )
        lifetime = Lifetime(host_options, callbacks)
        self._attach(lifetime, lifetime.native, is_view=False)
        if on_change is not None:
            follow(self._native.subscribe(), lifetime.app_loop, weakref.ref(self), on_change)

    def _attach(self, lifetime: Lifetime, native: _native.NativeHost, is_view: bool) -> None:
        self._lifetime = lifetime
        self._native = native
        self._is_view = is_view
        self._callbacks = callbacks = lifetime.callbacks
        self._has_callbacks = bool(callbacks.hooks or callbacks.services or callbacks.on_confirm or callbacks.on_ask)

    def close(self) -> None:
        """Cancels the running calls, and stops the toolkits. For a view it does nothing."""
        if not self._is_view:
            self._lifetime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        from ._awaiting import in_a_thread

        await in_a_thread(self.close, [])

    def __reduce__(self) -> Any:
        raise TypeError("a toolbay.Host cannot be sent to another process; make one there")

    def __deepcopy__(self, _: object) -> Host:
        """Frameworks copy their agents, which must go on sharing the running toolkits."""
        return self

    def __repr__(self) -> str:
        return f"<toolbay.Host{' view' if self._is_view else ''} at {self.root}>"

    @property
    def root(self) -> Path:
        """The folder that tools work in."""
        from pathlib import Path

        return Path(self._native.root())

    @property
    def tools(self) -> list[Tool]:
        """The tools that it offers now, by name."""
        return list(self._native.catalog(read_catalog).tools.values())

    def tool(self, name: str) -> Tool | None:
        """The tool of that name, if it offers one now."""
        return self._native.catalog(read_catalog).tools.get(name)

    @property
    def statuses(self) -> list[Status]:
        """How each toolkit is doing. One that fails to load is here, and raises nothing."""
        return list(self._native.catalog(read_catalog).statuses)

    @property
    def instructions(self) -> str | None:
        """The toolkits' guidance for the model, to add to a system prompt."""
        return self._native.catalog(read_catalog).instructions

    def call(self, tool: str, arguments: Arguments = None, **keywords: Unpack[CallOptions]) -> Result:
        """Calls a tool and blocks, without the GIL. Ctrl-C cancels the call.

        Args:
            tool: Its name.
            arguments: A dict, or JSON text as a model wrote it.
            id: Names the call, for the tool, the audit file and `messages`.
            user: On whose behalf it runs.
            conversation: Which one it belongs to.
            values: For the tool; the model neither sees nor sets them.
            timeout: In seconds, in place of the toolkit's.
            confirmed: A person has agreed to this call.
            user_input: The arguments that the user fills in.
            dialect: The definitions that the arguments were written against.
            on_progress: Gets each report of the tool's.
            on_confirm: In place of the host's.
            on_ask: In place of the host's.
        """
        if not (keywords or self._has_callbacks):
            return self._native.call(tool, arguments)
        options, callbacks = call_options(keywords, self._callbacks)
        result = self._call_once(tool, arguments, options, callbacks)
        if callbacks.on_ask and (question := self._question_for(result, keywords.get("user"))):
            try:
                fields = callbacks.on_ask(question)
                options["user_input"] = checked_fields(wait_for(fields) if isinstance(fields, Awaitable) else fields)
            except Exception as error:
                return _not_filled_in(result, error)
            if options["user_input"] is None:
                return _not_filled_in(result, None)
            result = self._call_once(tool, arguments, options, callbacks)
        return result

    def _call_once(self, tool: str, arguments: Arguments, options: dict[str, Any], callbacks: Callbacks) -> Result:
        call = BlockingCall(self._native.start(tool, arguments, options, True), callbacks)
        with self._lifetime.app_loop.blocked_if_here():
            return call.run()

    async def acall(self, tool: str, arguments: Arguments = None, **keywords: Unpack[CallOptions]) -> Result:
        """The same as `call`, for asyncio. Cancelling the task cancels the call."""
        options, callbacks = call_options(keywords, self._callbacks)
        result = await self._await_once(tool, arguments, options, callbacks)
        if callbacks.on_ask and (question := self._question_for(result, keywords.get("user"))):
            try:
                ask = callbacks.on_ask
                fields = ask(question) if is_async(ask) else await _awaiting().in_a_thread(ask, [question])
                options["user_input"] = checked_fields(await fields if isinstance(fields, Awaitable) else fields)
            except Exception as error:
                return _not_filled_in(result, error)
            if options["user_input"] is None:
                return _not_filled_in(result, None)
            result = await self._await_once(tool, arguments, options, callbacks)
        return result

    async def _await_once(
        self, tool: str, arguments: Arguments, options: dict[str, Any], callbacks: Callbacks
    ) -> Result:
        awaiting = _awaiting()
        task = self._native.start(tool, arguments, options, False)
        number = next(_background.numbers)
        step = task.step(number)
        if isinstance(step, Result):
            return step
        self._lifetime.app_loop.note()
        result: Result = await awaiting.AwaitedCall(task, number, callbacks).run(step)
        return result

    def _question_for(self, result: Result, user: str | None) -> Question | None:
        """The arguments that only the user may fill in are asked for as any question is."""
        from ._types import Question

        pending = result.pending
        tool = self.tool(result.tool) if pending else None
        if pending is None or pending.schema is None or tool is None:
            return None
        user = self._native.user() or user
        return Question(tool, f"`{tool.name}` needs these values from you.", pending.schema, result.id, user)

    def definitions(self, dialect: Dialect = "mcp") -> list[dict[str, Any]]:
        """The `tools` of a request to that provider."""
        definitions: list[dict[str, Any]] = json.loads(self._native.definitions(dialect))
        return definitions

    def answer(self, dialect: Dialect, reply: object) -> list[dict[str, Any]]:
        """Runs the tool calls in a model's reply in turn, and returns the messages to append: none if it made no call.

        `reply` is the response or its message, as a dict or as the provider's SDK gives it.
        """
        calls = calls_in(dialect, reply)
        return self.messages(dialect, [self.call(name, given, id=id, dialect=dialect) for name, given, id in calls])

    async def aanswer(self, dialect: Dialect, reply: object) -> list[dict[str, Any]]:
        """The same as `answer`, with the calls running at the same time."""
        import asyncio

        running = [self.acall(name, given, id=id, dialect=dialect) for name, given, id in calls_in(dialect, reply)]
        return self.messages(dialect, await asyncio.gather(*running))

    @staticmethod
    def messages(dialect: Dialect, results: Sequence[Result]) -> list[dict[str, Any]]:
        """The messages that carry `results` back to the model."""
        messages: list[dict[str, Any]] = json.loads(_native.messages_for(dialect, results))
        return messages

    def functions(self) -> list[Callable[..., str]]:
        """Each tool as a plain function with a signature and a docstring. It returns text, also for a failure."""
        from ._functions import blocking_function

        return [blocking_function(self.call, tool) for tool in self.tools]

    def afunctions(self) -> list[Callable[..., Awaitable[str]]]:
        """The same as `functions`, each async."""
        from ._functions import async_function

        return [async_function(self.acall, tool) for tool in self.tools]

    def view(
        self,
        *,
        user: str | None = None,
        conversation: str | None = None,
        values: Mapping[str, Any] | None = None,
        include: Iterable[str] | None = None,
        exclude: Iterable[str] = (),
    ) -> Host:
        """This host as one user has it. A tool outside it does not exist. In a name, `*` stands for any text."""
        check_text("user", user)
        check_text("conversation", conversation)
        options = {
            "user": user,
            "conversation": conversation,
            "values": values or {},
            "include": None if include is None else as_list("include", include),
            "exclude": as_list("exclude", exclude),
        }
        view = object.__new__(Host)
        view._attach(self._lifetime, self._native.view(dumps(options)), is_view=True)
        return view

    def emit(self, event: str, data: object = None) -> None:
        """Tells the toolkits that listen to `event`. It never waits."""
        self._native.emit(event, dumps(data))
        self._lifetime.app_loop.note()

    def lost_events(self, toolkit: str) -> int:
        """How many events found that toolkit's queue full, or crashed or timed out in its listener."""
        return self._native.lost_events(toolkit)

    def resources(self) -> list[dict[str, Any]]:
        """The toolkits' resources and resource templates, in MCP's form."""
        return [*self._request("resources"), *self._request("resource_templates")]

    def read_resource(self, uri: str) -> list[dict[str, Any]]:
        """A resource's contents, in MCP's form."""
        return list(self._request("read_resource", uri)["contents"])

    def prompts(self) -> list[dict[str, Any]]:
        """The toolkits' prompts, in MCP's form."""
        return list(self._request("prompts"))

    def get_prompt(self, name: str, arguments: Mapping[str, str] | None = None) -> list[dict[str, Any]]:
        """A prompt's messages, in MCP's form."""
        return list(self._request("get_prompt", name, arguments)["messages"])

    def _request(self, method: str, name: str = "", arguments: Mapping[str, str] | None = None) -> Any:
        with self._lifetime.app_loop.blocked():
            return json.loads(self._native.request(method, name, dumps(arguments or {})))

    def enable(self, toolkit: str) -> None:
        """Switches a toolkit on, for as long as this host lives."""
        with self._lifetime.app_loop.blocked():
            self._native.set_enabled(toolkit, True)

    def disable(self, toolkit: str) -> None:
        """Switches a toolkit off, for as long as this host lives."""
        with self._lifetime.app_loop.blocked():
            self._native.set_enabled(toolkit, False)

    def settings_schema(self, toolkit: str) -> Schema | None:
        """The JSON Schema of a toolkit's `config`."""
        schema: Schema | None = json.loads(self._native.settings_schema(toolkit))
        return schema


@functools.cache
def _awaiting() -> Any:
    """Importing asyncio takes longer than all the rest of this package, so only an async call does it."""
    from . import _awaiting as module

    return module


def _not_filled_in(result: Result, error: Exception | None) -> Result:
    why = "the user declined to fill in its fields"
    if error is not None:
        why = f"the app's on_ask raised {type(error).__name__}: {error}"
        _background.logger.error("%s", why, exc_info=error)
    return result.completed(Result(f"`{result.tool}` did not run: {why}.", is_error=True))
