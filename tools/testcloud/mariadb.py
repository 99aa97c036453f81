"""The private MariaDB server that holds every service's data."""

import os
import pwd
import socket

from .install import find_program
from .layout import DATABASES, HOST, Cloud
from .processes import require_free, run, running, spawn, wait_until


def start_mariadb(cloud: Cloud) -> None:
    if running(cloud, "mariadb"):
        return
    require_free(cloud.base_port)
    data = cloud.home("mariadb")
    basics = [
        "--no-defaults",
        f"--datadir={data}",
        f"--user={pwd.getpwuid(os.geteuid()).pw_name}",
        "--skip-name-resolve",
        "--innodb-log-file-size=32M",
    ]
    if not data.exists():
        run(cloud, "mariadb", [find_program("mariadb-install-db"), *basics, "--skip-test-db"])
    init = cloud.state / "init.sql"
    statements = [f"CREATE USER IF NOT EXISTS cloud@'{HOST}' IDENTIFIED BY '{cloud.password}';"]
    for name in DATABASES:
        statements.append(f"CREATE DATABASE IF NOT EXISTS {name} CHARACTER SET utf8;")
        statements.append(f"GRANT ALL ON {name}.* TO cloud@'{HOST}';")
    init.write_text("\n".join(statements) + "\n")
    options = [
        f"--bind-address={HOST}",
        f"--port={cloud.base_port}",
        "--socket=mariadb.sock",  # relative to the datadir, so DIR may be long
        "--pid-file=mariadb.pid",
        f"--tmpdir={cloud.root / 'tmp'}",
        f"--init-file={init}",
        "--max-connections=1000",
        # Throw-away data: never wait for the disk.
        "--debug-no-sync",
        "--innodb-flush-log-at-trx-commit=0",
        "--innodb-flush-method=nosync",
        "--innodb-doublewrite=0",
        "--innodb-file-per-table=0",
    ]
    spawn(cloud, "mariadb", [find_program("mariadbd"), *basics, *options])

    def greets() -> bool:
        try:
            with socket.create_connection((HOST, cloud.base_port), timeout=30) as connection:
                return bool(connection.recv(1))
        except OSError:
            return False

    wait_until(cloud, "mariadb", greets)
