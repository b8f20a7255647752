"""Documented public functions as tools."""

from __future__ import annotations

import collections.abc
import dataclasses
import datetime
import decimal
import enum
import inspect
import json
import pathlib
import re
import types
import typing
import uuid
from collections.abc import Callable
from typing import Any

from toolbay_tool import Call, Tool, is_own, to_json

Schema = dict[str, Any]
Convert = Callable[[Any], Any]

# A type's schema, and how a JSON value becomes one.
SIMPLE: dict[Any, tuple[Schema, Convert]] = {
    str: ({"type": "string"}, str),
    bool: ({"type": "boolean"}, bool),
    int: ({"type": "integer"}, int),
    float: ({"type": "number"}, lambda value: value),
    type(None): ({"type": "null"}, lambda value: value),
    pathlib.Path: ({"type": "string"}, pathlib.Path),
    uuid.UUID: ({"type": "string", "format": "uuid"}, uuid.UUID),
    decimal.Decimal: ({"type": ["string", "number"]}, lambda value: decimal.Decimal(str(value))),
    datetime.date: ({"type": "string", "format": "date"}, datetime.date.fromisoformat),
    datetime.time: ({"type": "string", "format": "time"}, datetime.time.fromisoformat),
    datetime.datetime: (
        {"type": "string", "format": "date-time"},
        lambda value: datetime.datetime.fromisoformat(value.replace("Z", "+00:00")),
    ),
}
JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
SEQUENCES = (list, set, frozenset, tuple, collections.abc.Sequence, collections.abc.Iterable)
# Where a docstring's list of parameters starts, in Google's, NumPy's and Sphinx's style.
PARAMETERS = re.compile(r"^(?:(?:Args|Arguments|Parameters):$|Parameters\n-+$|(?=:param ))", re.MULTILINE)
# Where another section starts after that list.
SECTION = re.compile(r"^(?=[A-Z][a-z]+(?: \w+)?(?::|\n-+$)|:(?!param |type ))", re.MULTILINE)


def find(module: types.ModuleType) -> list[Tool]:
    names = getattr(module, "__all__", [name for name in vars(module) if not name.startswith("_") and name != "main"])
    tools = []
    for name in names:
        function = getattr(module, name, None)
        if not callable(function) or not is_own(function, module):
            continue
        if inspect.isfunction(inspect.unwrap(function)) and inspect.getdoc(function):
            tools.append(_tool(name, function))
    return tools


def _tool(name: str, function: Callable[..., Any]) -> Tool:
    description, *rest = PARAMETERS.split(inspect.getdoc(function) or "", maxsplit=1)
    later_sections = SECTION.split("".join(rest), maxsplit=1)[1:]
    description = "\n\n".join(part.strip() for part in [description, *later_sections])
    reader = _Reader()
    schema, convert = reader.signature(function)
    for parameter, field in schema["properties"].items():
        words = _described(parameter, "".join(rest))
        if words:
            field.setdefault("description", words)
    if reader.definitions:
        schema["$defs"] = reader.definitions
    by_position = [p for p in inspect.signature(function).parameters.values() if p.kind is p.POSITIONAL_ONLY]

    def run(call: Call) -> Any:
        arguments = convert(call.arguments)
        return function(*[arguments.pop(p.name, p.default) for p in by_position], **arguments)

    # Agno's `@approval` leaves this mark on a plain function.
    flags = {"confirm": True} if hasattr(function, "_agno_approval_type") else {}
    return Tool(name, description.strip() or name, schema, run, flags)


def _described(parameter: str, parameters: str) -> str:
    name = re.escape(parameter)
    # NumPy's style has the type after " : ", and the words below.
    head = rf"(?:{name} : .*|{name}(?: \(.*?\))?:|:param (?:\S+ )?{name}:)"
    found = re.search(rf"^( *){head}(.*(?:\n\1 +.*)*)", parameters, re.MULTILINE)
    return " ".join(found[2].split()) if found else ""


def _hints(owner: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner, include_extras=True)
    except (NameError, TypeError):
        # One name that is imported only for type checkers must not cost the others their types.
        scope = getattr(inspect.unwrap(owner), "__globals__", {})
        return {name: _evaluated(hint, scope) for name, hint in getattr(owner, "__annotations__", {}).items()}


def _evaluated(hint: Any, scope: dict[str, Any]) -> Any:
    try:
        return eval(hint, scope) if isinstance(hint, str) else hint
    except (NameError, TypeError):
        return Any


class _Reader:
    """Turns annotations into schemas, each with the function that turns a valid value into that type."""

    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}
        self._converters: dict[type, Convert] = {}

    def signature(self, function: Callable[..., Any]) -> tuple[Schema, Convert]:
        hints = _hints(function)
        every = inspect.signature(function).parameters.values()
        named = [p for p in every if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        required = [p.name for p in named if p.default is p.empty]
        schema, convert = self._fields({p.name: hints.get(p.name, Any) for p in named}, required)
        for parameter in named:
            default = parameter.default
            if isinstance(default, (str, int, float, list, dict, enum.Enum)):
                schema["properties"][parameter.name]["default"] = json.loads(to_json(default), parse_constant=str)
        if not any(p.kind is p.VAR_KEYWORD for p in every):
            schema["additionalProperties"] = False
        return schema, convert

    def _fields(self, hints: dict[str, Any], required: list[str]) -> tuple[Schema, Convert]:
        fields = {name: self._read(hint) for name, hint in hints.items()}
        properties = {name: dict(schema) for name, (schema, _) in fields.items()}

        def convert(given: dict[str, Any]) -> dict[str, Any]:
            return {name: fields[name][1](value) if name in fields else value for name, value in given.items()}

        return {"type": "object", "properties": properties, "required": required}, convert

    def _read(self, hint: Any) -> tuple[Schema, Convert]:
        origin = typing.get_origin(hint) or hint
        parts = typing.get_args(hint)
        if origin is typing.Annotated:
            schema, convert = self._read(parts[0])
            notes = [note if isinstance(note, str) else getattr(note, "description", None) for note in parts[1:]]
            words = " ".join(note for note in notes if note)
            return {**schema, "description": words} if words else schema, convert
        if origin is typing.Literal:
            return {"enum": list(parts)}, lambda value: value
        if origin in (typing.Union, getattr(types, "UnionType", typing.Union)):
            return self._union(parts)
        if origin is tuple and parts and parts[-1] is not ...:
            return self._tuple(parts)
        if origin in SEQUENCES:
            items, convert = self._read(parts[0] if parts else Any)
            make = list if inspect.isabstract(origin) else origin
            return {"type": "array", "items": items}, lambda values: make(map(convert, values))
        if origin in (dict, collections.abc.Mapping):
            return self._mapping(*(parts or (Any, Any)))
        if inspect.isclass(hint):
            return self._class(hint)
        return {}, lambda value: value

    def _union(self, parts: tuple[Any, ...]) -> tuple[Schema, Convert]:
        choices = [self._read(part) for part in parts]

        def convert(value: Any) -> Any:
            kinds = ["null"] if value is None else [JSON_TYPES[type(value)], "number" if type(value) is int else ""]
            refusal = None
            for schema, convert_choice in choices:
                declared = schema.get("type", "object" if "$ref" in schema else "")
                is_listed = value in schema.get("enum", [])
                if is_listed or ("enum" not in schema and any(kind and kind in declared for kind in kinds)):
                    try:
                        return convert_choice(value)
                    except (TypeError, ValueError) as error:
                        refusal = error
            if refusal:
                raise refusal
            return value

        return {"anyOf": [schema for schema, _ in choices]}, convert

    def _tuple(self, parts: tuple[Any, ...]) -> tuple[Schema, Convert]:
        items = [self._read(part) for part in parts]
        schemas = [schema for schema, _ in items]
        schema = {"type": "array", "prefixItems": schemas, "minItems": len(items), "maxItems": len(items)}
        return schema, lambda values: tuple(items[at][1](value) for at, value in enumerate(values))

    def _mapping(self, key: Any, item: Any) -> tuple[Schema, Convert]:
        # A key in JSON is always a text.
        convert_key: Convert = json.loads if key in (bool, float) else self._read(key)[1]
        values, convert = self._read(item)
        schema = {"type": "object", "additionalProperties": values}
        return schema, lambda given: {convert_key(name): convert(value) for name, value in given.items()}

    def _class(self, kind: Any) -> tuple[Schema, Convert]:
        if kind in SIMPLE:
            return SIMPLE[kind]
        if issubclass(kind, enum.Enum):
            return {"enum": [member.value for member in kind]}, kind
        if hasattr(kind, "model_json_schema"):
            schema = kind.model_json_schema()
            self.definitions.update(schema.pop("$defs", {}))
            return schema, kind.model_validate
        is_typed_dict = hasattr(kind, "__required_keys__")
        is_named_tuple = hasattr(kind, "_fields")
        if not is_typed_dict and not is_named_tuple and not dataclasses.is_dataclass(kind):
            return {}, lambda value: value
        # It goes by its name, as it may hold itself.
        if kind not in self._converters:
            self._converters[kind] = dict
            if is_typed_dict:
                fields = self._fields(typing.get_type_hints(kind), sorted(kind.__required_keys__))
            else:
                fields = self.signature(kind)
            self.definitions[kind.__name__], self._converters[kind] = fields
        make: Any = kind
        return {"$ref": f"#/$defs/{kind.__name__}"}, lambda value: make(**self._converters[kind](value))
