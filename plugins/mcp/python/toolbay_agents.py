"""Imports a file that goes on to run its agent, and does not run it."""

from __future__ import annotations

import ast
import builtins
import functools
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

AGENTS = {
    "agno.agent.agent": "Agent",
    "agno.team.team": "Team",
    "agno.workflow.workflow": "Workflow",
    "agno.os.app": "AgentOS",
    "langgraph.pregel.main": "Pregel",
    "langchain.agents.agent": "AgentExecutor",
    "langchain_classic.agents.agent": "AgentExecutor",
}
RUNS = ["run", "print_response", "cli_app", "invoke", "stream", "serve"]
DEFINITIONS = (
    ast.FunctionDef,
    ast.AsyncFunctionDef,
    ast.ClassDef,
    ast.Import,
    ast.ImportFrom,
    ast.Assign,
    ast.AnnAssign,
)

# A tool may well run an agent on another thread, while an edit is imported on this one.
_importing = threading.local()
_guarded: set[type] = set()


class NotRun(BaseException):
    """An agent was called."""


def execute(module: ModuleType, run: Callable[[ModuleType], None]) -> None:
    """Has `run` execute the module. From the call of an agent on, only its definitions are."""
    usual_import = builtins.__import__

    def import_and_guard(*arguments: Any, **named: Any) -> ModuleType:
        imported = usual_import(*arguments, **named)
        _guard_agents()
        return imported

    _importing.module = module
    builtins.__import__ = import_and_guard
    try:
        run(module)
    except (NotRun, EOFError) as stop:
        # The second is a chat's `input()`.
        frames = [frame for frame in traceback.extract_tb(stop.__traceback__) if frame.filename == module.__file__]
        _define_the_rest(module, frames[0].lineno or 0)
    finally:
        builtins.__import__ = usual_import
        _importing.module = None


def _guard_agents() -> None:
    for name, class_name in AGENTS.items():
        kind = vars(sys.modules[name]).get(class_name) if name in sys.modules else None
        if kind is None or kind in _guarded:
            continue
        _guarded.add(kind)
        for method in [*RUNS, *(f"a{method}" for method in RUNS)]:
            if hasattr(kind, method):
                setattr(kind, method, _unless_importing(getattr(kind, method)))


def _unless_importing(method: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(agent: Any, *arguments: Any, **named: Any) -> Any:
        module = getattr(_importing, "module", None)
        if module is None:
            return method(agent, *arguments, **named)
        # It may have no name in the module, where its tools are looked for.
        vars(module)[f"agent at {id(agent)}"] = agent
        raise NotRun

    return functools.wraps(method)(guarded)


def _define_the_rest(module: ModuleType, line: int) -> None:
    file = module.__file__ or ""
    statements = ast.parse(Path(file).read_bytes(), file).body
    futures = [it for it in statements if isinstance(it, ast.ImportFrom) and it.module == "__future__"]
    for statement in statements:
        if statement.lineno <= line or not isinstance(statement, DEFINITIONS):
            continue
        try:
            exec(compile(ast.Module([*futures, statement], []), file, "exec", dont_inherit=True), vars(module))
        except (NotRun, EOFError, NameError):
            # It may use the agent's answer.
            if not isinstance(statement, (ast.Assign, ast.AnnAssign)):
                raise
