"""Real PostgreSQL for tests: a fresh database on the shared server, or a cluster of one's own.

with fresh_database(real("postgres")) as url: ...
with private_cluster(real("postgres-bin")) as cluster: ...
"""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit


def query(url, statement, parameters=None):
    """Run one statement on a connection of its own, and return its rows, if it has any."""
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def fresh_database(server_url):
    """Yield the URL of an empty database, which is dropped afterwards."""
    name = f"test_{secrets.token_hex(8)}"
    query(server_url, f"CREATE DATABASE {name}")
    try:
        yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
    finally:
        query(server_url, f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


class Cluster:
    """A server on loopback that keeps its port and its data across `stop` and `start`."""

    def __init__(self, programs, folder, settings):
        self._programs = Path(programs)
        self._folder = folder
        self._account = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, "nobody")
            self._account = {"user": "nobody", "group": _group_of("nobody"), "extra_groups": []}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        password = secrets.token_hex(16)
        self.url = f"postgresql://test:{password}@127.0.0.1:{self.port}/postgres"
        self.log = folder / "log"

        (folder / "password").write_text(password)
        (folder / "password").chmod(0o644)
        self._run("initdb", "--username=test", "--pwfile=password", "--auth=scram-sha-256",
                  "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync")  # fmt: skip
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "fsync": "off",
            **settings,
        }
        with (folder / "data" / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

    @property
    def is_running(self):
        return (self._folder / "data" / "postmaster.pid").exists()

    def start(self):
        """Return once it takes connections."""
        self._run("pg_ctl", "start", "--wait", f"--log={self.log}")

    def stop(self, mode="fast"):
        """Return once it is down. The mode "immediate" is a crash."""
        self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def _run(self, program, *arguments):
        done = subprocess.run(
            [self._programs / program, *arguments],
            env={"PATH": os.defpath, "PGDATA": str(self._folder / "data")},
            cwd=self._folder,
            capture_output=True,
            text=True,
            check=False,
            **self._account,
        )
        log = self.log.read_text()[-2000:] if self.log.exists() else ""
        assert done.returncode == 0, f"{program} failed:\n{done.stderr}\n{log}"


def _group_of(user):
    import pwd

    return pwd.getpwnam(user).pw_gid


@contextmanager
def private_cluster(programs, **settings):
    """Yield a running `Cluster`. `settings` go into its postgresql.conf."""
    # Not under pytest's tmp_path, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        cluster = Cluster(programs, Path(folder), settings)
        try:
            cluster.start()
            yield cluster
        finally:
            if cluster.is_running:
                cluster.stop("immediate")
