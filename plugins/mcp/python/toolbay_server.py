"""An MCP server for the tools of one Python file or package. It needs Python 3.9, and only its standard library."""

from __future__ import annotations

import asyncio
import inspect
import json
import os
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

from toolbay_source import Source, describe
from toolbay_tool import LEFT_OUT, Call, Result, failure, joined, result_of

# The sandbox has no file events.
POLL_SECONDS = 0.2


class Version:
    """The tools of one import, and the thread that imported them.

    Calls run on that thread while it is free, as objects such as SQLite's connections insist on their own.
    """

    def __init__(self, source: Source) -> None:
        self.home = ThreadPoolExecutor(max_workers=1)
        self.is_busy = threading.Lock()
        self.tools = self.home.submit(source.load).result()

    def instructions(self) -> str:
        return "\n\n".join(dict.fromkeys(tool.instructions for tool in self.tools.values() if tool.instructions))


class Server:
    def __init__(self, source: Source, output: BinaryIO) -> None:
        self._source = source
        self._output = output
        self._writing = threading.Lock()
        self._loop = asyncio.new_event_loop()
        self._awaited: dict[Any, Future[Result]] = {}
        self._version = Version(source)
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        threading.Thread(target=self._follow_edits, daemon=True).start()

    def _send(self, **message: Any) -> None:
        line = json.dumps({"jsonrpc": "2.0", **message}, default=str)
        with self._writing:
            # Python writes NaN, which JSON lacks.
            if "NaN" in line or "Infinity" in line:
                line = json.dumps(json.loads(line, parse_constant=str))
            self._output.write(f"{line}\n".encode())
            self._output.flush()

    def _log(self, level: str, words: str) -> None:
        self._send(method="notifications/message", params={"level": level, "data": words})

    def _follow_edits(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            if not self._source.has_changed():
                continue
            # An editor may still be writing.
            time.sleep(POLL_SECONDS / 4)
            try:
                self._version = Version(self._source)
            except BaseException as error:
                self._log("error", f"The edit does not load, so the last good version stays.\n{describe(error)}")
            else:
                self._send(method="notifications/tools/list_changed")

    def handle(self, message: dict[str, Any]) -> None:
        method = message.get("method")
        params = message.get("params") or {}
        version = self._version
        if method == "tools/call":
            if version.is_busy.acquire(blocking=False):
                version.home.submit(self._call, message["id"], params, version, at_home=True)
            else:
                threading.Thread(target=self._call, args=(message["id"], params, version), daemon=True).start()
        elif method == "notifications/cancelled":
            awaited = self._awaited.get(params.get("requestId"))
            if awaited is not None:
                awaited.cancel()
        elif method == "tools/list":
            for why in LEFT_OUT:
                self._log("warning", why)
            tools = [tool.listed() for tool in version.tools.values()]
            self._send(id=message["id"], result={"tools": tools})
        elif method == "initialize":
            result = {
                "protocolVersion": params["protocolVersion"],
                "capabilities": {"tools": {"listChanged": True}},
                "serverInfo": {"name": "toolbay-python", "version": "1"},
                "instructions": version.instructions(),
            }
            self._send(id=message["id"], result=result)
        elif "id" in message:
            self._send(id=message["id"], error={"code": -32601, "message": f"There is no method {method}."})

    def _call(self, request: Any, params: dict[str, Any], version: Version, at_home: bool = False) -> None:
        tool = version.tools.get(params["name"])
        call = Call(params.get("arguments") or {}, params.get("user"), params.get("conversation"))
        try:
            value = tool.run(call) if tool else failure(f"The file no longer has a tool `{params['name']}`.")
            is_async = inspect.isawaitable(value) or inspect.isasyncgen(value)
            result = None if is_async else result_of(value)
        except BaseException as error:
            result = self._failure(error)
        if at_home:
            version.is_busy.release()
        if result is not None:
            self._send(id=request, result=result.to_json())
            return
        self._awaited[request] = asyncio.run_coroutine_threadsafe(self._finish(value), self._loop)
        self._awaited[request].add_done_callback(lambda done: self._answer(request, done))

    async def _finish(self, running: Any) -> Result:
        try:
            return result_of(joined([part async for part in running]) if inspect.isasyncgen(running) else await running)
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            return self._failure(error)

    def _answer(self, request: Any, done: Future[Result]) -> None:
        del self._awaited[request]
        result = failure("The tool was cancelled.") if done.cancelled() else done.result()
        self._send(id=request, result=result.to_json())

    def _failure(self, error: BaseException) -> Result:
        self._log("info", describe(error))
        return failure(f"{type(error).__name__}: {error}")


def serve(target: str, root: str) -> None:
    # The messages get pipes of their own, out of reach of `print`, `input` and the programs that a tool starts.
    requests = os.fdopen(os.dup(0), "rb")
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    sys.argv = [target]
    try:
        server = Server(Source(Path(target), Path(root)), output)
    except BaseException as error:
        sys.exit(describe(error))
    for line in requests:
        server.handle(json.loads(line))
