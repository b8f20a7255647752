"""A real psql in the sandbox reaches one real Postgres server, through a tcp:// grant."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import eventually, free_port, output, root, sandboxed

port = free_port()
# Postgres does not run as root, and its folder may be closed to anyone else.
user = {"user": 65534} if os.geteuid() == 0 else {}
with tempfile.TemporaryDirectory() as place, contextlib.chdir(place):
    os.chmod(place, 0o777)
    installed = Path(shutil.copytree(Path(os.environ["POSTGRES"]).parent, Path(place, "postgres"), symlinks=True))
    output(installed / "bin/initdb", "--username=tester", "--auth=trust", "data", **user)
    command = [installed / "bin/postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **user) as server, root("shell"):
        try:
            ready = [installed / "bin/pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
            eventually("Postgres is ready", lambda: subprocess.run(ready, check=False).returncode == 0)
            query = f"{installed}/bin/psql -h localhost -p {port} -U tester -Atc 'select 6 * 7' postgres"
            assert sandboxed(query, read=[str(installed)], net=[f"tcp://localhost:{port}"]) == (False, "42\n")
            for net in [[], [f"localhost:{port}"], [f"tcp://localhost:{port + 1}"]]:
                failed, text = sandboxed(query, read=[str(installed)], net=net)
                assert failed and "`net`" in text, text
        finally:
            server.terminate()
