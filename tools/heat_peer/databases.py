"""Setting up Heat's database."""

from __future__ import annotations

import getpass
import socket
import sqlite3
import subprocess
import sys
from pathlib import Path

from .processes import running, spawn
from .settings import HOST, MARIADBD


def start_mariadb(run: Path, port: int) -> str:
    if not MARIADBD:
        sys.exit("no mariadbd: install mariadb-server-core or use HEAT_PEER_DB=sqlite")
    data = run / "mariadb"
    common = ["--no-defaults", f"--datadir={data}", f"--user={getpass.getuser()}"]
    if not data.exists():
        subprocess.run(["mariadb-install-db", *common], check=True, capture_output=True)
    (run / "init.sql").write_text(
        "CREATE DATABASE IF NOT EXISTS heat CHARACTER SET utf8;\n"
        f"GRANT ALL ON heat.* TO heat@'{HOST}' IDENTIFIED BY 'heat';\n"
    )
    options = f"""--bind-address={HOST} --port={port} --socket=mariadb.sock
        --skip-name-resolve --max-connections=1200 --max-allowed-packet=64M
        --innodb-buffer-pool-size=256M --innodb-flush-log-at-trx-commit=2"""
    if not running(run, "mariadb"):
        argv = [MARIADBD, *common, *options.split(), f"--init-file={run}/init.sql"]
        spawn(run, "mariadb", argv, lambda: socket.create_connection((HOST, port)))
    return f"mysql+pymysql://heat:heat@{HOST}:{port}/heat?charset=utf8"


def repair_sqlite(path: Path) -> None:
    """Remake the empty tables so that ids are never reused, as on MariaDB.

    Otherwise an update deletes a row through a stale id and the stack breaks.
    """
    db = sqlite3.connect(path)
    schema = db.execute("SELECT type, tbl_name, sql FROM sqlite_master").fetchall()
    for kind, table, sql in schema:
        if kind == "table" and "\tid INTEGER" in sql:
            made = sql.replace("PRIMARY KEY (id)", "PRIMARY KEY (id AUTOINCREMENT)")
            indexes = [s for k, t, s in schema if (k, t) == ("index", table) and s]
            db.executescript(";".join([f'DROP TABLE "{table}"', made, *indexes]))
    db.execute("PRAGMA journal_mode=WAL")
    db.close()
