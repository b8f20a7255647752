"""Tools as plain functions, for frameworks that read a signature and a docstring."""

import inspect
import keyword
import re
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal, TypeVar, Union

from ._json import dumps
from ._media import text_for_model
from ._native import Result
from ._types import Schema, Tool

_Function = TypeVar("_Function", bound=Callable[..., Any])
_PLAIN_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "null": None, "object": dict[str, Any]}


def blocking_function(call: Callable[..., Result], tool: Tool) -> Callable[..., str]:
    """It calls whatever has the tool's name by then, so it outlasts a reload."""
    parameters = Parameters(tool)

    def function(*by_place: Any, **by_name: Any) -> str:
        return text_for_model(call(tool.name, parameters.arguments(by_place, by_name)))

    return parameters.describe(function)


def async_function(call: Callable[..., Awaitable[Result]], tool: Tool) -> Callable[..., Awaitable[str]]:
    """The same, async."""
    parameters = Parameters(tool)

    async def function(*by_place: Any, **by_name: Any) -> str:
        return text_for_model(await call(tool.name, parameters.arguments(by_place, by_name)))

    return parameters.describe(function)


class Parameters:
    """A tool's arguments under names that Python allows, the required ones first."""

    def __init__(self, tool: Tool) -> None:
        self._tool = tool
        self._properties: dict[str, Schema] = tool.parameters.get("properties", {})
        self._required = set(tool.parameters.get("required", []))
        self._own_names: dict[str, str] = {}
        for name in sorted(self._properties, key=lambda name: name not in self._required):
            self._own_names[self._identifier(name)] = name
        self._is_plain = all(name == own and own in self._required for name, own in self._own_names.items())

    def _identifier(self, name: str) -> str:
        if name.isidentifier() and not keyword.iskeyword(name):
            return name
        identifier = re.sub(r"\W", "_", name, flags=re.ASCII).lstrip("_")
        if not identifier[:1].isalpha():
            identifier = f"arg_{identifier}"
        while keyword.iskeyword(identifier) or identifier in self._properties or identifier in self._own_names:
            identifier += "_"
        return identifier

    def arguments(self, by_place: tuple[Any, ...], by_name: dict[str, Any]) -> dict[str, Any]:
        """What to send. The host checks it, so that a model's mistake is a result."""
        if by_place:
            placed = dict(zip(self._own_names, by_place, strict=False))
            if len(placed) < len(by_place) or placed.keys() & by_name.keys():
                raise TypeError(f"{self._tool.name}() takes each of ({', '.join(self._own_names)}) at most once")
            by_name = placed | by_name
        if self._is_plain:
            return by_name
        named = {self._own_names.get(name, name): value for name, value in by_name.items()}
        # None is the default of an optional parameter, and means that it was left out.
        return {name: value for name, value in named.items() if value is not None or name in self._required}

    def describe(self, function: _Function) -> _Function:
        """Gives `function` the tool's name, signature and docstring."""
        parameters = []
        lines = []
        for name, own in self._own_names.items():
            schema = self._properties[own] if isinstance(self._properties[own], dict) else {}
            annotation = _annotation(schema)
            default = inspect.Parameter.empty if own in self._required else schema.get("default")
            if default is None:
                annotation = Union[annotation, None]  # noqa: UP007 (it is a value)
            if about := _about(schema):
                annotation = Annotated[annotation, about]
                lines.append(f"    {name}: {' '.join(about.split())}")
            parameters.append(
                inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=annotation)
            )
        function.__name__ = function.__qualname__ = self._tool.name
        function.__doc__ = "\n".join([self._tool.description, *(["", "Args:", *lines] if lines else [])])
        function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters} | {"return": str}
        function.__dict__["__signature__"] = inspect.Signature(parameters, return_annotation=str)
        return function


def _annotation(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return Any
    choices = [schema["const"]] if "const" in schema else schema.get("enum")
    if choices and not any(isinstance(choice, (list, dict)) for choice in choices):
        return Literal[tuple(choices)]
    kind = schema.get("type")
    branches = (
        [schema | {"type": one} for one in kind]
        if isinstance(kind, list)
        else schema.get("anyOf") or schema.get("oneOf")
    )
    if branches:
        return Union[tuple(map(_annotation, branches))]  # noqa: UP007 (it is a value)
    if kind == "array":
        return list.__class_getitem__(_annotation(schema.get("items")))
    return _PLAIN_TYPES.get(kind or "", Any)


def _about(schema: Schema) -> str:
    """Its description; and for the fields of an object, which a plain annotation cannot show, its schema."""
    about = str(schema.get("description", ""))
    shape = dumps({key: value for key, value in schema.items() if key != "description"})
    return f"{about} Its JSON Schema: {shape}".strip() if '"properties":' in shape else about
