"""Checks what the app passes to a host, and puts it in the form that the module takes."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from . import _native
from ._callbacks import Callbacks
from ._json import dumps

if TYPE_CHECKING:
    from ._types import CallOptions, Dialect

_TEXTS = {"id", "user", "conversation", "dialect"}
_CALLBACKS = {"on_progress", "on_confirm", "on_ask"}
_OTHERS = {"values", "timeout", "confirmed", "user_input"}


def as_list(name: str, given: Iterable[Any]) -> list[Any]:
    if isinstance(given, (str, bytes, os.PathLike)):
        raise TypeError(f"`{name}` takes a list, such as [{given!r}]")
    return list(given)


def call_options(keywords: CallOptions, own: Callbacks) -> tuple[dict[str, Any], Callbacks]:
    """A call's options for the module, and its callbacks. `own` are the host's."""
    options: dict[str, Any] = {}
    callbacks: dict[str, Any] = {}
    for name, value in keywords.items():
        if name in _TEXTS:
            check_text(name, value)
        # Any text is true in Python, and must not count as consent.
        elif name == "confirmed" and not isinstance(value, bool):
            raise TypeError(f"`confirmed` takes True or False, not {type(value).__name__}")
        elif name not in _CALLBACKS and name not in _OTHERS:
            raise TypeError(f"a call has no keyword `{name}`; a tool's own arguments go in a dict")
        if value is not None:
            (callbacks if name in _CALLBACKS else options)[name] = value
    chosen = own._replace(**callbacks).checked() if callbacks else own
    for name in _CALLBACKS:
        if getattr(chosen, name):
            options[name] = True
    return options, chosen


def check_text(name: str, value: object) -> None:
    if value is not None and not isinstance(value, str):
        raise TypeError(f"`{name}` takes text, not {type(value).__name__}; pass str({name})")


def checked_fields(answer: object) -> Any:
    """Raises for what `on_ask` may not return."""
    if answer is not None and not isinstance(answer, Mapping):
        raise TypeError(f"on_ask returns a dict of the fields, or None, not {type(answer).__name__}")
    return json.loads(dumps(answer))


def calls_in(dialect: Dialect, reply: Any) -> list[tuple[str, str, str | None]]:
    if hasattr(reply, "model_dump"):
        reply = reply.model_dump(mode="json", by_alias=True, exclude_none=True)
    if isinstance(reply, (str, bytes)):
        raise TypeError("a reply is a dict, or the object of a provider's SDK; read JSON text with json.loads")
    text = dumps(reply)
    calls = _native.calls_in(dialect, text)
    # No calls would read as the model's last word.
    for other in [] if calls else ["anthropic", "openai", "openai-responses", "gemini"]:
        if _native.calls_in(other, text):
            raise ValueError(f"this reply has its calls in the dialect `{other}`, not `{dialect}`")
    return calls


def install_keywords(
    settings: Mapping[str, object] | None,
    isolation: str | None = None,
    signer: str | None = None,
    sha256: str | None = None,
) -> str:
    texts, unset = [], []
    for key, value in (settings or {}).items():
        if value is None:
            unset.append(key)
        else:
            texts.append((key, os.fspath(value) if isinstance(value, (str, os.PathLike)) else dumps(value)))
    return dumps({"settings": texts, "unset": unset, "isolation": isolation, "signer": signer, "sha256": sha256})
