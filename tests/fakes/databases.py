"""Real databases: a SQLite file, and a private Postgres server on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from codejury.store.database import Database

from support import unavailable


class PostgresServer:
    def __init__(self, programs, folder):
        self.programs, self.folder = programs, folder
        # Postgres refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(folder, self.user)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self._run("initdb", "--auth=trust", "--username=test", "--no-sync", "--encoding=UTF8")

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -F -c shared_buffers=16MB"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    def url(self, name):
        return f"postgresql://test@127.0.0.1:{self.port}/{name}"

    def execute(self, sql):
        import psycopg

        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(sql)

    def _run(self, program, *args):
        done = subprocess.run(
            [self.programs / program, *args],
            env={"PGDATA": str(self.folder / "data"), "LC_ALL": "C", "PATH": os.defpath},
            cwd=self.folder,
            user=self.user,
            capture_output=True,
        )
        assert done.returncode == 0, done.stderr


def _postgres_programs():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return Path(found).resolve().parent if found else None


PROGRAMS = _postgres_programs()  # found before any test narrows PATH


@pytest.fixture(scope="session")
def postgres_server():
    """A test may stop it, if it starts it again."""
    if PROGRAMS is None:
        unavailable("Postgres is not installed")
    with tempfile.TemporaryDirectory(prefix="postgres-", dir="/tmp") as folder:
        server = PostgresServer(PROGRAMS, Path(folder))
        server.start()
        yield server
        server.stop()


@pytest.fixture
def postgres_url(postgres_server):
    """An empty database."""
    name = f"test_{uuid.uuid4().hex}"
    postgres_server.execute(f"CREATE DATABASE {name} STRATEGY FILE_COPY")
    yield postgres_server.url(name)
    postgres_server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def db_url(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return f"sqlite:///{tmp_path / 'store' / 'test.db'}"


@pytest.fixture
def db(db_url):
    with Database(db_url) as database:
        yield database
