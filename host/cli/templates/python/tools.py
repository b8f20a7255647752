"""Each public function with a docstring is a tool."""

import json
import os

SETTINGS = json.loads(os.environ.get("TOOLBAY_SETTINGS", '{"greeting": "Hello"}'))


def greet(name: str) -> str:
    """Greet someone.

    Args:
        name: Whom to greet.
    """
    return f"{SETTINGS['greeting']}, {name}!"
