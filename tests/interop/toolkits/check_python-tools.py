"""Files of Agno, LangChain and Folderbot tools, imported unchanged and run in the sandbox."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness import REPOSITORY, Session, eventually, new_user, output, refusal, toolbay_json

os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

with new_user():
    os.mkdir("project")
    os.chdir("project")
    for framework in ["agno", "langchain", "folderbot"]:
        file = shutil.copy(REPOSITORY / f"tests/fixtures/python/{framework}_tools.py", ".")
        output("toolbay", "--root", ".", "import", file, "--yes")
    names = {tool["name"] for tool in toolbay_json("list", "--format", "mcp")}
    assert names == {
        "multiply",
        "note",
        "finish",
        "wipe",
        "unlock",
        "visits",
        "weather",
        "table",
        "refuse",
        "shout",
        "show",
    }
    listed = output("toolbay", "--root", ".", "list")
    for tool, flag in [("finish", "direct"), ("weather", "direct"), ("wipe", "confirm")]:
        assert flag in output("toolbay", "--root", ".", "list", tool), listed
    assert (
        "--yes"
        in subprocess.run(
            ["toolbay", "--root", ".", "call", "wipe"], capture_output=True, text=True, check=False
        ).stderr
    )
    assert "nothing to wipe" in refusal("toolbay", "--root", ".", "call", "wipe", "--yes")
    assert output("toolbay", "--root", ".", "call", "table", "rows=2") == "2 rows\n"

    session = Session("toolbay", "--root", ".", "serve", capabilities={"elicitation": {}})
    assert "Keep notes short." in session.hello["instructions"]
    assert json.loads(session.call("multiply", a=6, b=7))["result"] == 42
    assert [session.call("note", text="a"), session.call("note", text="b")] == ["1", "2"]
    assert (
        session.request("tools/call", {"name": "finish", "arguments": {"answer": "a"}})["result"]["content"][0]["text"]
        == "A"
    )
    assert session.call("unlock", {"pin": 1}, door="front") == "front 2"
    assert session.call("visits") == "1"
    blocks = session.request("tools/call", {"name": "visits"})["result"]["content"]
    assert [block.get("text") or block["mimeType"] for block in blocks] == ["2", "image/png"]
    assert session.call("weather", place={"city": "Oslo"}, days="2") == "Oslo: 2 days of rain"
    assert session.call("shout", input="hi") == "HI"
    assert session.request("tools/call", {"name": "refuse", "arguments": {"why": "no"}})["result"]["isError"]
    Path("a.txt").write_text("from the root")
    assert session.call("show", name="a.txt") == "from the root"
    assert session.request("tools/call", {"name": "show", "arguments": {"name": "b"}})["result"]["isError"]

    edited = Path("langchain_tools.py")
    edited.write_text(edited.read_text().replace("rain", "snow"))
    eventually("the edit is taken up", lambda: "snow" in session.call("weather", place={"city": "Oslo"}))
    session.close()

with new_user():
    os.mkdir("project")
    os.chdir("project")
    shutil.copy(REPOSITORY / "tests/fixtures/python/agent_script.py", ".")
    said = output("sh", "-c", "toolbay --root . import agent_script.py --yes 2>&1; toolbay --root . log")
    assert "ready, with post" in said and "AGENT RAN" not in said, said
    posted = output("toolbay", "--root", ".", "call", "post", '{"data": {"title": "foo", "n": [1]}}')
    assert posted == "https://posts.invalid {'title': 'foo', 'n': [1]} signed\n", posted

    tool = '@tool\ndef {}(a: int{}):\n    """A tool."""\n    return a\n'
    imports = "from langchain_core.tools import tool\nfrom langchain.tools import ToolRuntime\n"
    Path("graph.py").write_text(imports + tool.format("plain", "") + tool.format("stateful", ", runtime: ToolRuntime"))
    said = output("sh", "-c", "toolbay --root . import graph.py --yes 2>&1")
    assert "ready, with plain\n" in said and "`stateful` is left out" in said and "`runtime`" in said, said

    Path("broken.py").write_text("import json\n\njson.loads('{')\n")
    said = output("sh", "-c", "! toolbay --root . import broken.py --yes")
    assert 'broken.py", line 3' in said and "decoder.py" not in said, said
