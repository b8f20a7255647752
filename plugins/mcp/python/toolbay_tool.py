"""A tool of any framework, and its result as MCP has it."""

from __future__ import annotations

import ast
import base64
import dataclasses
import datetime
import enum
import inspect
import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence, ValuesView
from collections.abc import Set as AbstractSet
from pathlib import Path
from types import ModuleType
from typing import Any

# Why the last import did not make a tool of something.
LEFT_OUT: list[str] = []


@dataclasses.dataclass
class Call:
    arguments: dict[str, Any]
    user: str | None
    conversation: str | None


@dataclasses.dataclass
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    # Returns a result, or an awaitable of one.
    run: Callable[[Call], Any]
    flags: dict[str, Any] = dataclasses.field(default_factory=dict)
    instructions: str | None = None
    annotations: dict[str, Any] | None = None

    def listed(self) -> dict[str, Any]:
        fields = {"name": self.name, "description": self.description, "inputSchema": self.schema, "flags": self.flags}
        return {**fields, "annotations": self.annotations} if self.annotations else fields


@dataclasses.dataclass
class Result:
    content: list[dict[str, Any]]
    is_error: bool = False
    structured: Any = None
    artifacts: dict[str, Any] = dataclasses.field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        fields = {"content": self.content, "isError": self.is_error, "artifacts": self.artifacts}
        return fields if self.structured is None else {**fields, "structuredContent": self.structured}


def text(words: str) -> dict[str, Any]:
    return {"type": "text", "text": words}


def media(kind: str, data: bytes, mime_type: str) -> dict[str, Any]:
    return {"type": kind, "data": base64.b64encode(data).decode(), "mimeType": mime_type}


def failure(words: str) -> Result:
    return Result([text(words)], is_error=True)


def result_of(value: Any) -> Result:
    """What a function returned: text as it is, and anything else as JSON."""
    if isinstance(value, Result):
        return value
    if inspect.isgenerator(value):
        value = joined(list(value))
    if value is None:
        return Result([text("Done.")])
    plain = json.loads(to_json(value), parse_constant=str)
    if isinstance(plain, str):
        return Result([text(plain)])
    return Result([text(to_json(plain))], structured=plain if isinstance(plain, dict) else None)


def joined(parts: list[Any]) -> Any:
    """All that a generator gave."""
    return "".join(parts) if all(isinstance(part, str) for part in parts) else parts


def to_json(value: Any) -> str:
    return json.dumps(
        _with_plain_keys(value), default=lambda inner: _with_plain_keys(_plain(inner)), ensure_ascii=False
    )


def _with_plain_keys(value: Any) -> Any:
    """`json` refuses a key such as a date."""
    if isinstance(value, (list, tuple)):
        return [_with_plain_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    plain = {}
    for key, item in value.items():
        is_taken_as_it_is = key is None or isinstance(key, (str, int, float))
        plain[key if is_taken_as_it_is else str(_plain(key))] = _with_plain_keys(item)
    return plain


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, (bytes, bytearray)):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(value).decode()}
    # The text of a long NumPy array leaves out its middle.
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, (Mapping, imported_class("sqlite3", "Row"))):
        return dict(value)
    if isinstance(value, (AbstractSet, Sequence, Iterator, ValuesView)):
        return list(value)
    # The text of such an object is only its address.
    if str(value) == object.__repr__(value):
        return {name: field for name, field in getattr(value, "__dict__", {}).items() if not name.startswith("_")}
    return str(value)


def imported_class(module: str, name: str) -> Any:
    """A framework's class, if the user's code has imported it. Otherwise one that nothing is an instance of."""
    return getattr(sys.modules.get(module), name, type(name, (), {}))


def is_own(value: Any, module: ModuleType) -> bool:
    """Whether a function or a class was written in `module`, or in a part of that package."""
    return f"{getattr(value, '__module__', '')}.".startswith(f"{module.__name__}.")


def instances(module: ModuleType, kinds: tuple[type, ...]) -> Iterator[Any]:
    """The module's public values of these kinds, those in its lists and its agents, and one of each class that has none."""
    public = [value for name, value in vars(module).items() if not name.startswith("_")]
    found: dict[int, Any] = {}
    of_agents = [vars(value).get("tools") for value in public if hasattr(value, "run") and hasattr(value, "__dict__")]
    for value in [*of_agents, *public]:
        for item in value if isinstance(value, (list, tuple)) else [value]:
            if isinstance(item, kinds):
                found[id(item)] = item
    yield from found.values()
    classes = [value for value in public if inspect.isclass(value) and is_own(value, module)]
    for kind in classes:
        is_used = any(isinstance(item, kind) for item in found.values())
        is_base = any(other is not kind and kind in other.__mro__ for other in classes)
        if is_used or is_base or inspect.isabstract(kind) or not any(base in kind.__mro__ for base in kinds):
            continue
        hint = f"make one in the file, as in `tools = {kind.__name__}(...)`"
        if _is_made_with_arguments(kind, module):
            raise TypeError(f"the file gives {kind.__name__} settings that one with its defaults would lack; {hint}")
        try:
            yield kind()
        except (TypeError, ValueError) as error:
            raise TypeError(f"{kind.__name__} cannot be made without arguments ({error}); {hint}") from None


def _is_made_with_arguments(kind: type, module: ModuleType) -> bool:
    tree = ast.parse(Path(module.__file__ or "").read_bytes())
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call) and (node.args or node.keywords)]
    return any(isinstance(call.func, ast.Name) and call.func.id == kind.__name__ for call in calls)
