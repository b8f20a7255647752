"""What a host describes, and what its callbacks are given."""

import dataclasses
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar

from ._native import Result

Schema: TypeAlias = dict[str, Any]
Arguments: TypeAlias = Mapping[str, Any] | str | None
Dialect: TypeAlias = Literal["mcp", "anthropic", "openai", "openai-strict", "openai-responses", "gemini"]
Isolation: TypeAlias = Literal["none", "process", "sandbox"]


@dataclass(frozen=True)
class Description:
    """What is known of a plugin without running it. A `{config.KEY}` in `permissions` follows that setting."""

    name: str
    version: str
    description: str
    source: str
    sha256: str | None
    signer: str | None
    platforms: list[str]
    permissions: dict[str, Any]
    isolation: Isolation


@dataclass(frozen=True)
class Tool:
    """One tool on offer."""

    name: str
    toolkit: str
    description: str
    title: str | None
    input_schema: Schema = field(repr=False)
    """Of the arguments that a model sends."""
    output_schema: Schema | None = field(repr=False)
    annotations: dict[str, bool] = field(repr=False)
    """MCP's hints, such as `readOnlyHint`."""
    return_direct: bool
    confirm: bool
    external: bool
    user_input: Sequence[str]
    """The names of the arguments that the user fills in."""
    parameters: Schema = field(default_factory=dict, repr=False, compare=False)
    """`input_schema` in a form that every provider takes. Only `Host.tools` fills it in."""
    user_schema: Schema | None = field(default=None, repr=False, compare=False)
    """Of the arguments that the user fills in. Only `Host.tools` fills it in."""


@dataclass(frozen=True)
class Status:
    """How a toolkit is doing, or a file that should have become one."""

    name: str
    state: Literal["ready", "stale", "parked", "disabled", "unconfigured", "failed"]
    cause: str | None
    """Why it is not simply ready, with the fix."""
    diagnostics: Sequence[str]
    tools: Sequence[str]
    plugin: str | None
    version: str | None
    description: str
    isolation: Isolation
    installed: bool
    path: str | None
    permissions: dict[str, Any] = field(repr=False)
    """What its plugin asks for."""
    granted: dict[str, Any] = field(repr=False)


@dataclass(frozen=True)
class Pending:
    """What a call waits for."""

    kind: Literal["confirmation", "input", "external"]
    arguments: dict[str, Any]
    """As repaired and validated."""
    schema: Schema | None
    """For `input`, that of the fields which the user fills in."""


@dataclass
class Invocation:
    """A call as a hook sees it. The hook may change all but `tool`."""

    tool: Tool
    arguments: dict[str, Any]
    id: str | None = None
    user: str | None = None
    conversation: str | None = None
    values: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Confirmation:
    """A call that waits for a person's consent."""

    tool: Tool
    arguments: dict[str, Any]
    id: str | None
    user: str | None
    caller: Tool | None
    """The tool that makes this call, if it is not the app or a model."""


@dataclass(frozen=True)
class Question:
    """What a tool wants to know from a person."""

    tool: Tool
    message: str
    schema: Schema
    id: str | None
    user: str | None


@dataclass(frozen=True)
class Progress:
    """How far a call has come."""

    done: float
    total: float | None
    message: str | None


@dataclass(frozen=True)
class Caller:
    """Who calls a service. Outside a call, as in a listener, only `toolkit` is set."""

    toolkit: str
    tool: str | None
    user: str | None
    conversation: str | None
    values: dict[str, Any]


@dataclass(frozen=True)
class Catalog:
    """What a host offers at one moment."""

    tools: dict[str, Tool]
    statuses: list[Status]
    instructions: str | None

    @staticmethod
    def read(text: str) -> "Catalog":
        """From the module's JSON."""
        fields = json.loads(text)
        names = [known.name for known in dataclasses.fields(Status)]
        statuses = [Status(**{name: status[name] for name in names}) for status in fields["statuses"]]
        return Catalog({tool["name"]: Tool(**tool) for tool in fields["tools"]}, statuses, fields["instructions"])


_T = TypeVar("_T")
_NowOrLater: TypeAlias = _T | Awaitable[_T]

Hook: TypeAlias = (
    Callable[[Invocation, Callable[[Invocation], Result]], Result]
    | Callable[[Invocation, Callable[[Invocation], Awaitable[Result]]], Awaitable[Result]]
)
Service: TypeAlias = Callable[[Caller, Any], Any]
OnConfirm: TypeAlias = Callable[[Confirmation], _NowOrLater[bool]]
OnAsk: TypeAlias = Callable[[Question], _NowOrLater[Mapping[str, Any] | None]]
OnProgress: TypeAlias = Callable[[Progress], object]


class CallOptions(TypedDict, total=False):
    """The keywords of `Host.call`, which explains them."""

    id: str | None
    user: str | None
    conversation: str | None
    values: Mapping[str, Any] | None
    timeout: float | None
    confirmed: bool
    user_input: Mapping[str, Any] | None
    dialect: Dialect | None
    on_progress: OnProgress | None
    on_confirm: OnConfirm | None
    on_ask: OnAsk | None
