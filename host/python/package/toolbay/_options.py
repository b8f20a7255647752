"""The arguments of a host, as the native module takes them."""

from typing import NamedTuple


class HostOptions(NamedTuple):
    """What the module makes a host from."""

    root: str | None
    trust: bool
    plugins: list[str]
    first_party: list[str]
    worker: str
    isolation: str | None
    max_permissions: str
    idle_timeout: float | None
    config: str
    audit: str | None
    watch: bool
    hooks: int
    services: list[str]
