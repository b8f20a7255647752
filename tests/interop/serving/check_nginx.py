"""Two replicas behind nginx. One stops during a stream of calls, and no call fails or runs twice."""

import asyncio
from pathlib import Path
from urllib.parse import urlsplit

from harness import HERE, eventually, free_port, http_server, is_listening, nginx, root
from mcp import Client

CALLS = 600


async def stream(url, victim):
    numbers = iter(range(CALLS))

    async def work(client):
        for number in numbers:
            if number == CALLS // 3:
                victim.terminate()
            slow = await client.call_tool("spawn", {"ms": 50})
            total = await client.call_tool("add", {"a": number, "b": 1})
            assert [slow.content[0].text, total.content[0].text] == ["slept", str(number + 1)]

    async with Client(url) as client:
        assert client.protocol_version == "2026-07-28"
        await asyncio.gather(*[work(client) for _ in range(8)])


site = (HERE / "serving/nginx.conf").read_text()
assert site in (HERE / "../../docs/mcp.md").read_text(), "docs/mcp.md lacks nginx.conf"
with root("math", "fixture_kit") as folder:
    Path(".toolbay/config.toml").write_text('[audit]\nfile = "audit.jsonl"\n')
    with http_server() as (first, first_url), http_server() as (_, second_url):
        port = free_port()
        for shown, real in [(8081, urlsplit(first_url).port), (8082, urlsplit(second_url).port), (8080, port)]:
            site = site.replace(f":{shown};", f":{real};")
        with nginx(folder, site):
            eventually("nginx listens", lambda: is_listening(port))
            asyncio.run(stream(f"http://127.0.0.1:{port}/mcp", first))
        assert first.wait(30) == 0
    served = Path("access.log").read_text().splitlines()
    assert min(served.count(urlsplit(url).netloc) for url in [first_url, second_url]) > 50
    assert len(Path("audit.jsonl").read_text().splitlines()) == 2 * CALLS
