"""The program and the first-party plugins that come with the package."""

import os
import sys

from ._errors import SettingsError

PACKAGE = os.path.dirname(os.path.abspath(__file__))
PROGRAM = os.path.join(PACKAGE, "bin", "toolbay.exe" if sys.platform == "win32" else "toolbay")
PLUGINS = os.path.join(PACKAGE, "plugins")


def bundled_folder(name: str | os.PathLike[str]) -> str | None:
    """The folder of the first-party plugin `name`. A path, such as "./math", never names one."""
    if isinstance(name, str) and name in os.listdir(PLUGINS):
        return os.path.join(PLUGINS, name)
    return None


def plugins_folder(given: str | os.PathLike[str], may_appear_later: bool) -> str:
    """The folder for one entry of `plugins`."""
    folder = os.path.abspath(os.path.expanduser(given))
    if os.path.isfile(folder):
        raise SettingsError(f"`plugins` takes folders, and {folder} is a file; name the folder that holds it")
    if not may_appear_later and not os.path.isdir(folder):
        known = ", ".join(sorted(os.listdir(PLUGINS)))
        raise SettingsError(
            f"`{given}` in `plugins` is no folder, and none of the plugins that come with Toolbay: {known}"
        )
    return folder
