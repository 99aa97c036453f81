"""The commands up, down and status."""

import os
import secrets
import shutil
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from .configuration import write_configuration
from .guests.container import remove_cgroups
from .install import install_mariadb, install_openstack
from .layout import HOST, SERVICES, Cloud
from .mariadb import start_mariadb
from .processes import (
    Failure,
    answers,
    child,
    require_free,
    run,
    running,
    say,
    spawn,
    stop,
    wait_until,
)


def start_services(cloud: Cloud, first_time: bool) -> None:
    jobs: dict[str, Future[None]] = {}

    def start(name: str) -> None:
        if running(cloud, name):
            return
        require_free(cloud.port(name))
        if name == "heat":
            require_free(cloud.cfn_port)
        if first_time:
            run(cloud, name, *child(cloud, "migrate", name))
        if name == "nova":  # the only one that calls others while it starts
            jobs["keystone"].result()
            jobs["placement"].result()
        spawn(cloud, name, *child(cloud, "serve", name))
        wait_until(cloud, name, lambda: answers(f"http://{HOST}:{cloud.port(name)}/"))
        if first_time and name == "keystone":
            run(cloud, "seed", *child(cloud, "seed-identity"))
        say(f"{name} is up at {cloud.url(name)}")

    with ThreadPoolExecutor(len(SERVICES)) as pool:
        for name in SERVICES:
            jobs[name] = pool.submit(start, name)
    for job in jobs.values():
        job.result()


def up(cloud: Cloud, reset: bool) -> None:
    seeded = cloud.state / "seeded"  # holds the base port, which the catalog depends on
    first_time = reset or not seeded.exists()
    if first_time:  # also clears away what an interrupted first run left
        down(cloud)
        shutil.rmtree(cloud.state, ignore_errors=True)
    elif seeded.read_text() != str(cloud.base_port):
        raise Failure(f"made with --base-port {seeded.read_text()}: pass that, or --reset")
    elif missing := [name for name in SERVICES if not cloud.home(name).exists()]:
        raise Failure(f"made without {', '.join(missing)}: use `up --reset`")
    for name in ("state", "log", "run", "tmp"):
        (cloud.root / name).mkdir(mode=0o700, exist_ok=True)
    password = cloud.root / "password"
    if not password.exists():
        password.touch(mode=0o600)
        password.write_text(secrets.token_hex(16))
    try:
        with ThreadPoolExecutor(1) as pool:
            openstack = pool.submit(install_openstack, cloud)
            install_mariadb(cloud)
            start_mariadb(cloud)
            openstack.result()
        write_configuration(cloud)
        start_services(cloud, first_time)
        if first_time:
            run(cloud, "seed", *child(cloud, "seed-resources"))
            seeded.write_text(str(cloud.base_port))
    except BaseException:
        down(cloud)
        raise
    say("ready")
    print(cloud.clouds_yaml)


def process_names(cloud: Cloud) -> list[str]:
    return sorted(path.stem for path in (cloud.root / "run").glob("*.pid"))


def down(cloud: Cloud) -> None:
    stop(cloud, [name for name in process_names(cloud) if name != "mariadb"])
    stop(cloud, ["mariadb"])
    for guest in cloud.guests.glob("*"):
        remove_cgroups(guest)
    shutil.rmtree(cloud.root / "tmp", ignore_errors=True)


def status(cloud: Cloud) -> bool:
    total, complete = 0, True
    for name in ("mariadb", *SERVICES):
        if pid := running(cloud, name):
            pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
            rss = pages * os.sysconf("SC_PAGE_SIZE") >> 20
            total += rss
            print(f"{name:10} pid {pid:<8}{rss:5} MiB")
        else:
            complete = False
            print(f"{name:10} stopped")
    print(f"{'total RSS':23}{total:5} MiB")
    return complete
