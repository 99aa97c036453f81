"""Installing and starting Heat."""

from __future__ import annotations

import json
import os
import shlex
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from .databases import repair_sqlite, start_mariadb
from .processes import running, spawn
from .settings import CONF, DB, HOST, PROJECT, token

PINS = """openstack-heat==27.0.1 python-heatclient==5.3.0 python-openstackclient==10.5.0
heat-tempest-plugin==3.0.0 tempest==47.0.0 oslo.messaging==18.4.0 oslo.db==18.2.0
oslo.service==4.9.0 SQLAlchemy==2.1.10 PyMySQL==1.2.4""".split()  # noqa: SIM905
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def install(venv: Path) -> None:
    stamp = venv / "heat-peer.pins"
    if stamp.exists() and stamp.read_text().split() == PINS:
        return
    print(f"installing Heat into {venv} (a few minutes)", file=sys.stderr)
    if not (venv / "bin/pip").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pip = [str(venv / "bin/pip"), "install", "-qq", *PINS]
    subprocess.run(pip, check=True, stdout=sys.stderr)
    stamp.write_text("\n".join(PINS))


def start(venv: Path, run: Path, port: int) -> None:
    if running(run, "heat"):
        return
    for wanted in (port, port + 1):
        with socket.socket() as probe:
            if probe.connect_ex((HOST, wanted)) == 0:
                sys.exit(f"port {wanted} is in use")
    install(venv)
    began = time.monotonic()
    (run / "plugins").mkdir(parents=True, exist_ok=True)
    etc = venv / "etc/heat"
    if DB == "mariadb":
        db = start_mariadb(run, port + 2)
    else:
        db = f"sqlite:///{run}/heat.db"
        if DB == "sqlite":
            db += "\nsqlite_synchronous = false"
    (run / "heat.conf").write_text(
        CONF.format(
            run=run, etc=etc, host=HOST, port=port, identity=port + 1, db=db,
            threads=os.environ.get("HEAT_PEER_THREADS", "64"),
        )
    )  # fmt: skip
    (run / "token.json").write_text(json.dumps(token(port)))
    # Signals run on stored credentials, so Heat must know where the stub is.
    paste = (etc / "api-paste.ini").read_text()
    paste = paste.replace(" noauth context", " noauth roles authurl context").replace(
        "[filter:authurl]", f"[filter:authurl]\nauth_uri = http://{HOST}:{port + 1}/v3"
    )
    paste += "\n[filter:roles]\npaste.filter_factory = heat_peer.patches:roles_filter\n"
    (run / "api-paste.ini").write_text(paste)
    if not (synced := run / f"synced-{DB}").exists():
        manage = [str(venv / "bin/heat-manage"), f"--config-file={run}/heat.conf"]
        with (run / "db_sync.out").open("wb") as out:
            subprocess.run([*manage, "db_sync"], check=True, stdout=out, stderr=out)
        if DB == "sqlite":
            repair_sqlite(run / "heat.db")
        synced.touch()
    me = str(Path(__file__).resolve().parent)
    url = f"http://{HOST}:{port}/v1/{PROJECT}/stacks?limit=1"
    argv = [str(venv / "bin/python"), me, "serve", str(run), str(port)]
    spawn(run, "heat", argv, lambda: OPENER.open(url, timeout=60))
    print(f"Heat ({DB}) ready in {time.monotonic() - began:.1f} s", file=sys.stderr)


def print_env(venv: Path, run: Path, port: int) -> None:
    values = {
        "OS_AUTH_URL": f"http://{HOST}:{port + 1}/v3",
        "OS_USERNAME": "admin",
        "OS_PASSWORD": "unused",
        "OS_PROJECT_NAME": PROJECT,
        "OS_USER_DOMAIN_ID": "default",
        "OS_PROJECT_DOMAIN_ID": "default",
        "HEAT_ENDPOINT": f"http://{HOST}:{port}/v1/{PROJECT}",
        "HEAT_PIDS": ",".join(str(pid) for n in ("heat", "mariadb") if (pid := running(run, n))),
    }
    for name, value in values.items():
        print(f"export {name}={shlex.quote(value)}")
    print(f'export PATH={shlex.quote(str(venv / "bin"))}:"$PATH"')
