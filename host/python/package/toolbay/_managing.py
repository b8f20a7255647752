"""The methods of a `Host` that change or describe what its root has installed."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from . import _native
from ._errors import InstallError
from ._inputs import as_list, install_keywords
from ._json import dumps

if TYPE_CHECKING:
    from ._lifetime import Lifetime
    from ._types import Catalog, Description, Isolation

AnyPath = str | os.PathLike[str]
Given = ParamSpec("Given")
Returned = TypeVar("Returned")
Owner = TypeVar("Owner")


class InstallQuestion(str):
    """What `approve` gets: the text of a question. If that is about a plugin, `plugin` has the same as values."""

    plugin: Description | None = None

    @property
    def permissions(self) -> dict[str, Any]:
        """What the plugin would be granted."""
        return self.plugin.permissions if self.plugin else {}


Approve = Callable[[InstallQuestion], bool]


def in_a_thread(
    method: Callable[Concatenate[Owner, Given], Returned],
) -> Callable[Concatenate[Owner, Given], Coroutine[Any, Any, Returned]]:
    """The async form of a method that waits. Cancelling its task does not stop it."""

    @functools.wraps(method)
    async def awaited(host: Owner, /, *arguments: Given.args, **keywords: Given.kwargs) -> Returned:
        from . import _awaiting

        returned: Returned = await _awaiting.in_a_thread(functools.partial(method, host, *arguments, **keywords), [])
        return returned

    return awaited


class Managing:
    _lifetime: Lifetime

    def reload(self) -> None:
        """Looks at the plugins and the settings again, and waits until what has changed has started or failed."""
        with self._lifetime.app_loop.blocked():
            self._lifetime.native.reload()

    def configure(self, toolkit: str, config: Mapping[str, Any], *, store: bool = False) -> None:
        """Changes keys of a toolkit's `config`, for as long as this host lives.

        With `store`, they go into the root's settings, for every host; `None` then takes a key out.
        """
        host_options = self._lifetime.host_options
        in_memory = json.loads(host_options.config)
        if store:
            if hidden := sorted(set(config) & set(in_memory.get(toolkit, {}))):
                fix = "store it through a host that does not set it"
                raise InstallError(f"this host sets `{hidden[0]}` itself, which would hide the stored value; {fix}")
            self._change_root(False, None, lambda root: root.configure(toolkit, install_keywords(config)))
            return
        with self._lifetime.app_loop.blocked():
            self._lifetime.native.configure(toolkit, dumps(config))
        # An update or a rollback must be tried with the settings that the toolkit really has.
        in_memory.setdefault(toolkit, {}).update(config)
        self._lifetime.host_options = host_options._replace(config=dumps(in_memory))

    def install(
        self,
        source: AnyPath,
        *,
        yes: bool = False,
        approve: Approve | None = None,
        settings: Mapping[str, object] | None = None,
        isolation: Isolation | None = None,
        signer: str | None = None,
        sha256: str | None = None,
    ) -> str:
        """Installs a plugin in the root, sandboxed, and loads it. Returns its name.

        Args:
            source: The name of a first-party plugin, or whatever `toolbay install` takes.
            yes: Accept what it asks for. This skips no signature check, and never turns the sandbox off.
            approve: Gets each question that `yes` leaves open, and returns True to go on.
            settings: Values for its `config`, or a `prefix`. A secret is stored in `.toolbay/.env`.
            isolation: In place of the sandbox.
            signer: The public key, or its file, that must have signed the package.
            sha256: The hash that the package or the library must have.
        """
        keywords = install_keywords(settings, isolation, signer, sha256)
        return self._change_root(yes, approve, lambda root: root.install(os.fspath(source), keywords))

    def update(
        self,
        name: str,
        source: AnyPath | None = None,
        *,
        yes: bool = False,
        approve: Approve | None = None,
        settings: Mapping[str, object] | None = None,
        signer: str | None = None,
        sha256: str | None = None,
    ) -> bool:
        """Fetches an installed plugin again, from its source or a new one. False if it was up to date.

        In `settings`, `None` takes a key out.
        """
        new_source = None if source is None else os.fspath(source)
        keywords = install_keywords(settings, None, signer, sha256)
        return self._change_root(yes, approve, lambda root: root.update(name, new_source, keywords))

    def rollback(self, name: str, *, yes: bool = False, settings: Mapping[str, object] | None = None) -> str:
        """Goes back to the version before the last update, if that starts. Returns it."""
        return self._change_root(yes, None, lambda root: root.rollback(name, install_keywords(settings)))

    def remove(self, name: str, *, purge: bool = False) -> None:
        """Removes an installed plugin. `purge` also deletes its private state."""
        self._change_root(False, None, lambda root: root.remove(name, purge))

    def allow(
        self,
        toolkit: str,
        *,
        read: Iterable[AnyPath] = (),
        write: Iterable[AnyPath] = (),
        net: Iterable[str] = (),
        env: Iterable[str] = (),
        remove: bool = False,
    ) -> None:
        """Grants a toolkit more, or takes these grants away."""
        lists = {"read": read, "write": write, "net": net, "env": env}
        grants = dumps({key: as_list(key, entries) for key, entries in lists.items()})
        self._change_root(False, None, lambda root: root.allow(toolkit, grants, remove))

    def inspect(self, source: AnyPath) -> Description:
        """Describes an installed plugin, or whatever `install` takes, and runs none of its code."""
        return _description(self._open_root(False, None).inspect(os.fspath(source)))

    def search(self, *words: str) -> list[dict[str, Any]]:
        """What can be installed by name, as `toolbay search --json` has it."""
        return list(json.loads(self._open_root(False, None).search(list(words))))

    def log(self, toolkit: str | None = None) -> list[dict[str, Any]]:
        """What toolkits were denied, changed, reached and printed, as `toolbay log --json` has it."""
        return list(json.loads(self._open_root(False, None).log(toolkit)))

    def _open_root(self, yes: bool, approve: Approve | None) -> _native.Installer:
        def decide(text: str, is_routine: bool, plugin: str | None) -> bool:
            question = InstallQuestion(text)
            question.plugin = None if plugin is None else _description(plugin)
            if (yes and is_routine) or (approve is not None and approve(question) is True):
                return True
            fix = "pass yes=True, or approve=" if is_routine else "pass signer=, sha256= or isolation=, or approve="
            raise InstallError(f"{question}\nNothing was changed" + ("." if approve else f"; to go on, {fix}."))

        # A host that is closed or inherited must raise before anything is written.
        self._lifetime.native.catalog(read_catalog)
        return _native.Installer(self._lifetime.host_options, self._lifetime.inbox, decide)

    def _change_root(
        self, yes: bool, approve: Approve | None, change: Callable[[_native.Installer], Returned]
    ) -> Returned:
        root = self._open_root(yes, approve)
        with self._lifetime.app_loop.blocked():
            changed = change(root)
        self.reload()
        return changed

    areload = in_a_thread(reload)
    aconfigure = in_a_thread(configure)
    ainstall = in_a_thread(install)
    aupdate = in_a_thread(update)
    arollback = in_a_thread(rollback)
    aremove = in_a_thread(remove)
    aallow = in_a_thread(allow)
    ainspect = in_a_thread(inspect)
    asearch = in_a_thread(search)
    alog = in_a_thread(log)


def read_catalog(text: str) -> Catalog:
    from ._types import Catalog

    return Catalog.read(text)


def _description(text: str) -> Description:
    from ._types import Description

    fields = json.loads(text)
    return Description(**{name: fields[name] for name in Description.__dataclass_fields__})
