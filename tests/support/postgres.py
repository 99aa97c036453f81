"""Debian's PostgreSQL, on loopback, in a folder of its own."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.outside import free_port


class Postgres:
    def __enter__(self):
        self.bin = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda p: int(p.parent.name))
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="postgres-")), free_port()
        self.user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        self.names = (f"db{number}" for number in itertools.count())
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run(
            "initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync", "--no-locale"
        )
        self.start()
        self.sql("CREATE ROLE stoker LOGIN")
        return self

    def __exit__(self, *_):
        self.stop("immediate")
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", "start", "-w", "-o", options, "-l", self.folder / "log")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "-w", "-m", mode)

    def sql(self, statement):
        with psycopg.connect(
            host="127.0.0.1", port=self.port, user="postgres", autocommit=True
        ) as connection:
            connection.execute(statement)

    def new_database(self):
        """Its URL, for a user who is no superuser."""
        name = next(self.names)
        self.sql(f"CREATE DATABASE {name} OWNER stoker")
        return f"postgresql://stoker@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        command = [self.bin / program, "-D", self.folder / "data", *arguments]
        done = subprocess.run(command, user=self.user, cwd="/", capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
