"""Native toolkits inside Python agents.

    import toolbay

    with toolbay.Host(plugins=["math"], isolation="sandbox") as host:
        print(host.call("add", {"a": 2, "b": 40}).text)

`toolbay.agno`, `toolbay.langchain`, `toolbay.pydantic_ai` and `toolbay.openai_agents` each have `tools(host)`.
"""

from typing import TYPE_CHECKING

from ._errors import (
    ClosedError,
    Error,
    ForkedError,
    InstallError,
    RequestError,
    SettingsError,
    ToolkitError,
)
from ._host import Host
from ._managing import InstallQuestion
from ._native import Result

if TYPE_CHECKING:
    from ._types import Caller, Confirmation, Description, Invocation, Pending, Progress, Question, Status, Tool
else:

    def __getattr__(name: str) -> object:
        """Dataclasses would double the time that this package takes to import, so they load at their first use."""
        if name not in __all__:
            raise AttributeError(f"module 'toolbay' has no attribute {name!r}")
        from . import _types

        return getattr(_types, name)


__all__ = [
    "Caller",
    "ClosedError",
    "Confirmation",
    "Description",
    "Error",
    "ForkedError",
    "Host",
    "InstallError",
    "InstallQuestion",
    "Invocation",
    "Pending",
    "Progress",
    "Question",
    "RequestError",
    "Result",
    "SettingsError",
    "Status",
    "Tool",
    "ToolkitError",
]
