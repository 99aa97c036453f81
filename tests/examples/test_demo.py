import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.server import BIN, CHECKOUT, EXAMPLES, eventually, keeper_of


def check(printed):
    """Each round of twelve requests is spread evenly over the servers that there are."""
    rounds = [re.findall(r"(\d+) Hello from", step) for step in printed.split("\n== ")[2:]]
    assert [sum(map(int, counts)) for counts in rounds] == [12] * 4, printed
    assert [rounds[n] for n in (0, 1, 3)] == [["6"] * 2, ["3"] * 4, ["3"] * 4], printed
    assert "drifted" in printed and "down demo" in printed


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def parents():
    """Of each living process."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            state, parent, *_ = (process / "stat").read_text().rpartition(")")[2].split()
            found |= {} if state == "Z" else {int(process.name): int(parent)}
    return found


def test_the_demo_scales_repairs_and_leaves_nothing_behind(stoker):
    stoker.serve()
    for _ in range(2):
        check(run(CHECKOUT / "tools/demo", BIN / "stoker", env=stoker.env))
    ours = {
        keeper_of(stoker.pid_of("demo", "web", stoker.json("outputs", "demo")["pids"].popitem()[0]))
    }
    ours.add(stoker.process.pid)
    while children := {pid for pid, parent in parents().items() if parent in ours} - ours:
        ours |= children
    assert len(ours) > 6
    stoker.run("down", "demo")
    stoker.run("stop")
    eventually(lambda: ours.isdisjoint(parents()))  # their namespaces end with them
    assert str(stoker.home) not in Path("/proc/self/mountinfo").read_text()


def test_three_web_servers_each_serve_a_page_through_a_floating_ip(stoker):
    stoker.run("up", "web", EXAMPLES / "web/web.yaml")
    pages = [httpx.get(url, trust_env=False).text for url in stoker.json("outputs", "web")["urls"]]
    assert pages == [f"Hello from web-{n}\n" for n in range(3)]


def test_the_demo_does_not_take_over_another_stack_of_its_name(stoker):
    stoker.run("up", "demo", stoker.write("mine.yaml", "resources: {mine: {type: OS::Heat::None}}"))
    done = subprocess.run(
        [CHECKOUT / "tools/demo", BIN / "stoker"], env=stoker.env, capture_output=True
    )
    assert done.returncode == 1
    assert [each["resource"] for each in stoker.json("show", "demo")["resources"]] == ["mine"]


@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_it_deploys_the_demo(stoker, tmp_path, source):
    copy, venv = tmp_path / "copy", tmp_path / "venv"
    shutil.copytree(CHECKOUT / "src", copy / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, copy)
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", copy)
        (package,) = (copy / "dist").glob("*.whl")
    else:
        author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        for step in (["init"], ["add", "."], [*author, "commit", "-m", "All"]):
            run("git", *step, cwd=copy)
        package = f"git+file://{copy}"
    run(sys.executable, "-m", "venv", venv)
    run(
        venv / "bin/pip",
        "install",
        "--no-compile",
        "-c",
        CHECKOUT / "requirements-dev.txt",
        package,
    )
    shutil.rmtree(copy)
    check(run(CHECKOUT / "tools/demo", venv / "bin/stoker", env=stoker.env, cwd=tmp_path))


def test_after_the_local_cloud_dies_the_tier_comes_back_with_nothing_replaced(stoker):
    def made():
        return {each["resource"]: each["id"] for each in stoker.json("show", "t")["resources"]}

    def pages():
        with contextlib.suppress(httpx.HTTPError):
            return len({httpx.get(url, trust_env=False).raise_for_status().text for _ in range(4)})

    stoker.serve().run("up", "t", EXAMPLES / "web-tier/tier.yaml")
    before, outputs = made(), stoker.json("outputs", "t")
    url = "http://{address}:{port}/".format(**outputs)
    stoker.run("exec", "t", "web.m1", "--", "touch", "/srv/mine")
    os.kill(keeper_of(outputs["pids"]["m1"]), signal.SIGKILL)
    eventually(lambda: stoker.json("outputs", "t")["pids"]["m1"] != outputs["pids"]["m1"])
    eventually(lambda: pages() == 2 and stoker.health("t") == "converged", pause=0.3)
    assert made() == before
    assert "mine" in stoker.run("exec", "t", "web.m1", "--", "ls", "/srv").stdout
