"""A real psql in the sandbox reaches one real Postgres server, through a tcp:// grant."""

from harness import postgres, root, sandboxed

with postgres() as (installed, port), root("shell"):
    query = f"{installed}/bin/psql -h localhost -p {port} -U tester -Atc 'select 6 * 7' postgres"
    assert sandboxed(query, read=[str(installed)], net=[f"tcp://localhost:{port}"]) == (False, "42\n")
    for net in [[], [f"localhost:{port}"], [f"tcp://localhost:{port + 1}"]]:
        failed, text = sandboxed(query, read=[str(installed)], net=net)
        assert failed and f"--net tcp://localhost:{port}`" in text, text
