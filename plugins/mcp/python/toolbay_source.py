"""The user's file or package: imports it, finds its tools, and notices edits."""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
import sys
import traceback
from importlib import machinery
from pathlib import Path
from types import ModuleType

import toolbay_agents
import toolbay_agno
import toolbay_folderbot
import toolbay_functions
import toolbay_langchain
from toolbay_tool import LEFT_OUT, Tool


class NoTools(Exception):
    pass


class Uncached(machinery.SourceFileLoader):
    """Python's cache of compiled files misses an edit of the same length within one second."""

    def path_stats(self, path: str) -> dict[str, int]:
        raise OSError("not cached")


class Source:
    def __init__(self, target: Path, root: Path) -> None:
        self._root = root
        self._file = target / "__init__.py" if target.is_dir() else target
        self._is_package = self._file.name == "__init__.py"
        top = self._file.parent if self._is_package else self._file
        self._folder = top.parent
        # A `calendar.py` must not take the place of Python's own.
        is_taken = top.stem in sys.modules or importlib.util.find_spec(top.stem.replace(".", "_")) is not None
        self._name = f"{top.stem}_tools" if is_taken and not self._is_package else top.stem
        if not self._is_package and self._imports_its_neighbours():
            while (self._folder / "__init__.py").exists():
                self._folder = self._folder.parent
            self._name = ".".join(self._file.relative_to(self._folder).with_suffix("").parts)
        self._seen: dict[str, tuple[int, int, int] | None] = {}
        # Last, for the same reason.
        sys.path.append(str(self._folder))
        sys.path_hooks.insert(0, self._finder)

    def _imports_its_neighbours(self) -> bool:
        return self._file.is_file() and re.search(rb"^\s*from \.", self._file.read_bytes(), re.MULTILINE) is not None

    def _finder(self, folder: str) -> machinery.FileFinder:
        if not self._is_own(folder):
            raise ImportError("it is for the next hook")
        compiled = (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES)
        return machinery.FileFinder(folder, compiled, (Uncached, machinery.SOURCE_SUFFIXES))

    def has_changed(self) -> bool:
        return any(_stamp(file) != stamp for file, stamp in self._seen.items())

    def load(self) -> dict[str, Tool]:
        """Imports it anew. If that fails, the modules of the last version are put back."""
        before = {name: sys.modules.pop(name) for name in self._own_modules()}
        importlib.invalidate_caches()
        # Noted first, so that an edit during a slow import is not missed.
        self._seen = {file: _stamp(file) for file in [*self._seen, str(self._file)]}
        try:
            return self._find(self._import())
        except BaseException as error:
            frames = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
            # The folder changes when a missing module is added to it.
            missing = [str(self._file.parent)] if isinstance(error, ImportError) else []
            self._watch([*frames, getattr(error, "filename", None) or "", *missing])
            self._watch([sys.modules.pop(name).__file__ or "" for name in self._own_modules()])
            sys.modules.update(before)
            raise
        finally:
            self._watch([sys.modules[name].__file__ or "" for name in self._own_modules()])

    def _watch(self, files: list[str]) -> None:
        self._seen = {**{file: _stamp(file) for file in files if self._is_own(file)}, **self._seen}

    def _is_own(self, file: str) -> bool:
        """Whether it is in the user's folder, and not in an environment or a Python that lies there too."""
        if not Path(file).is_relative_to(self._file.parent):
            return False
        is_installed = {"site-packages", "dist-packages"} & set(Path(file).relative_to(self._file.parent).parts)
        return not is_installed and not Path(file).is_relative_to(Path(os.__file__).parent)

    def _own_modules(self) -> list[str]:
        modules = [(name, module) for name, module in list(sys.modules.items()) if type(module) is ModuleType]
        return [name for name, module in modules if self._is_own(vars(module).get("__file__") or "")]

    def _import(self) -> ModuleType:
        locations = [str(self._file.parent)] if self._is_package else None
        loader = Uncached(self._name, str(self._file))
        spec = machinery.ModuleSpec(self._name, loader, origin=str(self._file))
        spec.submodule_search_locations = locations
        spec.has_location = True
        module = sys.modules[self._name] = importlib.util.module_from_spec(spec)
        toolbay_agents.execute(module, loader.exec_module)
        return module

    def _find(self, module: ModuleType) -> dict[str, Tool]:
        LEFT_OUT.clear()
        found = toolbay_folderbot.find(module, self._root)
        found = found or [*toolbay_agno.find(module), *toolbay_langchain.find(module)]
        if LEFT_OUT and not found:
            raise NoTools("; ".join(LEFT_OUT))
        found = found or toolbay_functions.find(module)
        if not found:
            raise NoTools(
                f"{self._file} has no tools. They are Folderbot's `create_tools` or `CustomTools`, the tools and "
                "toolkits of Agno or LangChain, or else public functions that have a docstring"
            )
        tools: dict[str, Tool] = {}
        for tool in found:
            if tools.setdefault(tool.name, tool) is not tool:
                raise NoTools(f"{self._file} has two tools named `{tool.name}`; rename one")
        return tools


def _stamp(file: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def describe(error: BaseException) -> str:
    """Its traceback, with only the user's own lines."""
    if isinstance(error, NoTools):
        return str(error)
    report = traceback.TracebackException.from_exception(error)
    others = ("<", os.path.dirname(os.__file__))
    own = [it for it in report.stack if not it.filename.startswith(others) and "-packages" not in it.filename]
    report.stack[:] = own[-4:]
    return "".join(report.format(chain=False)).rstrip()
