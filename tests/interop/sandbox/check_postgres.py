"""A real psql in the sandbox reaches one real Postgres server, through a grant of its port."""

from harness import postgres, root, sandboxed

with postgres() as (installed, port), root("shell"):
    query = f"{installed}/bin/psql -h localhost -p {port} -U tester -Atc 'select 6 * 7' postgres"
    for net in [[f"tcp://localhost:{port}"], [f"localhost:{port}"]]:
        assert sandboxed(query, read=[str(installed)], net=net) == (False, "42\n")
    for net in [[], [f"tcp://localhost:{port + 1}"]]:
        failed, text = sandboxed(query, read=[str(installed)], net=net)
        assert failed and f"--net tcp://localhost:{port}`" in text, text
