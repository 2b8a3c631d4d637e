"""A throwaway PostgreSQL on loopback, for the fleet's benchmark and tests."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

FOLDERS = sorted(Path("/usr/lib/postgresql").glob("*/bin"))  # Debian keeps them off the PATH


@contextlib.contextmanager
def postgres_server(*settings):
    """Gives the server's URL, less a database's name. A setting is written `fsync=off`."""
    initdb = shutil.which("initdb", path=os.pathsep.join([os.environ["PATH"], *map(str, FOLDERS)]))
    if initdb is None:
        raise SystemExit("PostgreSQL is not installed. On Debian: apt install postgresql")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory(prefix="cabwise-pg-") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *args):
            command = [Path(initdb).with_name(program), "-D", "data", *args]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--no-sync", "--auth=trust", "-U", "cabwise", "-E", "UTF8", "--no-locale")
        options = " -c ".join([f"-p {port} -h 127.0.0.1 -k {folder}", *settings])
        run("pg_ctl", "-o", options, "-l", "log", "-w", "start")
        try:
            yield f"postgresql://cabwise@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
