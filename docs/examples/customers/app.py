"""An app whose customers bring their own plugins. Run it with `uvicorn app:app --workers 2`.

`customers.json` has each customer's name under their key, and stands in for your own sign-in.
"""

import asyncio
import contextlib
import hashlib
import json
import threading
from pathlib import Path
from typing import Annotated, Any

import toolbay
from fastapi import Depends, FastAPI, Header, HTTPException, Request
from fastapi.responses import JSONResponse

# Add "run": True to take plugins in Python and TypeScript too.
MOST = {"net": ["*"], "services": ["orders.*"], "state": True}
LARGEST_PACKAGE = 64 << 20
NAMES = json.loads(Path("customers.json").read_text())
ORDERS = {"ada": ["tea"], "bob": ["rope"]}

app = FastAPI()
hosts: dict[str, toolbay.Host] = {}
making_a_host = threading.Lock()


def host_of(authorization: Annotated[str, Header()]) -> toolbay.Host:
    name = NAMES.get(authorization.removeprefix("Bearer "))
    if name is None:
        raise HTTPException(401)
    with making_a_host:
        if name not in hosts:
            root = Path("customers", name)
            (root / "uploads").mkdir(parents=True, exist_ok=True)
            services = {"orders.list": lambda _caller, _input: ORDERS.get(name, [])}
            hosts[name] = toolbay.Host(
                root, max_permissions=MOST, idle_timeout=300, services=services
            )
    # The app's other worker may have installed something.
    hosts[name].reload()
    return hosts[name]


Customer = Annotated[toolbay.Host, Depends(host_of)]


@app.exception_handler(toolbay.Error)
def refuse(_: Request, error: toolbay.Error) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 400)


@app.post("/packages")
async def upload(host: Customer, request: Request) -> dict[str, Any]:
    """Says what the package asks for, which the customer is then shown."""
    content = bytearray()
    async with contextlib.aclosing(request.stream()) as chunks:
        async for chunk in chunks:
            content += chunk
            if len(content) > LARGEST_PACKAGE:
                raise HTTPException(413)
    file = host.root / "uploads" / hashlib.sha256(content).hexdigest()
    await asyncio.to_thread(file.write_bytes, content)
    found = await host.ainspect(file)
    return {
        "id": file.name,
        "name": found.name,
        "version": found.version,
        "permissions": found.permissions,
    }


@app.post("/packages/{package}/install")
async def install(host: Customer, package: str, settings: dict[str, str]) -> str:
    file = host.root / "uploads" / package
    if not package.isalnum() or not file.is_file():
        raise HTTPException(404)
    name = (await host.ainspect(file)).name
    if any(status.name == name for status in host.statuses):
        await host.aupdate(name, file, settings=settings, yes=True)
        return name
    return await host.ainstall(file, settings=settings, yes=True)


@app.post("/tools/{tool}")
async def call(host: Customer, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    result = await host.acall(tool, arguments)
    return {"text": result.text, "is_error": result.is_error}
