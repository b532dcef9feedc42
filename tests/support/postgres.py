"""A PostgreSQL server of our own, on loopback."""

import glob
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

PASSWORD = "hunter2secret"


def programs():
    """The folder of the server's programs, or None."""
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default="")
    return Path(found).resolve().parent if found else None


class Server:
    def __init__(self, folder):
        self._data, self._names = folder / "data", itertools.count()
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        (folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._run("initdb", "-N", "-U", "meter", "-A", "password", "--pwfile", folder / "password")
        self.start()

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -F"
        self._run("pg_ctl", "start", "-o", options, "-l", self._data / "log")

    def crash(self):
        self._run("pg_ctl", "stop", "-m", "immediate")

    def new_ledger(self):
        """The URL of an empty schema."""
        import psycopg

        url = f"postgresql://meter:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        schema = f"ledger{next(self._names)}"
        with psycopg.connect(url) as connection:
            connection.execute(f"CREATE SCHEMA {schema}")
        return f"{url}?options=-csearch_path%3D{schema}"

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", self._data, *arguments]
        subprocess.run(
            command, user=self._user, cwd=self._data.parent, stdout=subprocess.DEVNULL, check=True
        )


@contextmanager
def pooled(server):
    """The URL of a new database behind PgBouncer, whose clients share one server connection."""
    import psycopg

    with psycopg.connect(server.new_ledger(), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {(name := f'pooled{os.urandom(4).hex()}')}")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\n{name} = host=127.0.0.1 port={server.port} user=meter "
            f"password={PASSWORD}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n"
        )
        command = [pgbouncer(), "pgbouncer.ini"]
        with subprocess.Popen(
            command, user=server._user, cwd=folder, stderr=subprocess.PIPE
        ) as pooler:
            try:
                next(line for line in pooler.stderr if b"process up" in line)
                yield f"postgresql://meter@127.0.0.1:{port}/{name}"
            finally:
                pooler.kill()


def pgbouncer():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


@contextmanager
def running():
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder))
        try:
            yield server
        finally:
            server.crash()
