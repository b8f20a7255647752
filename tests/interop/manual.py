"""The examples of docs/python.md."""

import os
import re
from pathlib import Path

TEXT = Path(os.environ.get("TOOLBAY_MANUAL", Path(__file__).resolve().parents[2]), "docs/python.md").read_text()


def example(heading):
    """The Python code under that heading."""
    section = re.search(rf"^#+ {re.escape(heading)}\n(.*?)(?=^##|\Z)", TEXT, re.MULTILINE | re.DOTALL)[1]
    [code] = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
    return code
