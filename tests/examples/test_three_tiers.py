"""The life of the three-tier example, as its guide tells it, while orders keep coming."""

import contextlib
import http.client
import itertools
import re
import shutil
import sqlite3
import subprocess
import threading
import time
from urllib.parse import urlsplit

import pytest

from tests.support.server import BIN, CHECKOUT, EXAMPLES, eventually

GUIDE = (CHECKOUT / "docs" / "running-a-stack.md").read_text()
MOST_SECONDS = 900


class Customers:
    """Each has a connection of its own, and orders an item that nobody else does."""

    def __init__(self, url):
        self.address, self.serial = urlsplit(url).netloc, itertools.count()
        self.accepted, self.failures, self.releases = [], [], set()

    @contextlib.contextmanager
    def ordering(self, count, pause):
        leaving, deadline = threading.Event(), time.monotonic() + MOST_SECONDS
        arguments = leaving, pause, deadline
        threads = [threading.Thread(target=self._order, args=arguments) for _ in range(count)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            leaving.set()
            for thread in threads:
                thread.join()

    def _order(self, leaving, pause, deadline):
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=30)) as shop:
            while not leaving.wait(pause) and time.monotonic() < deadline:
                item = f"item {next(self.serial)}"
                try:
                    shop.request("POST", "/", item)
                    page = shop.getresponse().read().decode()
                    self.releases.add(re.fullmatch(r"Release (\d) has \d+ orders\n", page)[1])
                    self.accepted.append(item)
                except (OSError, http.client.HTTPException, TypeError) as error:
                    self.failures.append(f"{time.strftime('%X')} {item}: {error!r}")
                    shop.close()


def edit(path, diff):
    """Each hunk must match in one place. A line of `...` stands for any lines."""
    text = path.read_text()
    for hunk in diff.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        old = [line[1:] for line in lines if line[0] != "+"]
        pattern = "^" + "".join("(?s:.*?)" if e.strip() == "..." else re.escape(e) for e in old)
        (found,) = re.findall(pattern, text, re.M)
        text = text.replace(found, "".join(line[1:] for line in lines if line[0] != "-"))
    path.write_text(text)


def follow(stoker, section):
    """Make a section's edits and run its commands, which must print what it says."""
    env = stoker.env | {"PATH": f"{BIN}:{stoker.env['PATH']}", "no_proxy": "*"}
    blocks = re.findall(r"(?:In `([^`]*)`:\n\n)?```(?:diff|console)\n(.*?)```", section, re.S)
    assert blocks
    for file, block in blocks:
        if file:
            edit(stoker.folder / file, block)
        for step in () if file else re.split(r"^\$ ", block, flags=re.M)[1:]:
            command, *lines = step.splitlines()
            done = subprocess.run(
                ["bash", "-c", f"exec 2>&1 </dev/null\n{command}"],
                env=env,
                cwd=stoker.folder,
                stdout=subprocess.PIPE,
                text=True,
                timeout=240,
            )
            print(time.strftime("%X"), "$", command, f"\n{done.stdout}")
            assert done.returncode == int("\nerror: " in step), command
            for line in lines:
                pattern = ".*".join(map(re.escape, line.split("...")))
                assert re.search(f"^{pattern}$", done.stdout, re.M), (command, line)


@pytest.fixture
def stoker(stoker):
    """However the test ends, the shop must be deletable."""
    yield stoker
    lifted = stoker.folder / "lifted.yaml"
    lifted.write_text('resource_registry: {resources: {"*": {protect: false}}}')
    stoker.run("up", "shop", "-e", lifted, status=None)


@pytest.mark.timeout(MOST_SECONDS)
def test_no_request_fails_and_no_row_is_lost(stoker):
    def real(*names):
        """The ids of all that is in the cloud."""
        every = (each for name in names for each in api.get(f"/{name}").json()["resources"])
        return {each["id"] for each in every if re.match("OS::(?!Heat)|.*member_of", each["type"])}

    def has_members(count):
        stack = api.get("/shop").json()
        members = [each for each in stack["resources"] if each["within"] == "tier.web"]
        return len(members) == count and stack["health"] == "converged"

    shutil.copytree(EXAMPLES / "three-tier", stoker.folder, dirs_exist_ok=True)
    with (stoker.folder / "production.yaml").open("a") as production:
        production.write("  scale_in_after: 3\n")
    first, releasing, going_back, renaming, splitting, pipeline = GUIDE.split("\n## ")
    api = stoker.serve().native()
    follow(stoker, first)
    customers = Customers(api.get("/shop/outputs").json()["outputs"]["url"])
    with customers.ordering(4, pause=0.1):
        follow(stoker, releasing)
        follow(stoker, going_back)
        assert customers.releases == {"1", "2"}
        before = real("shop")
        follow(stoker, renaming)
        follow(stoker, splitting)
        assert real("shop", "shop-network") == before and len(real("shop-network")) == 4
        with customers.ordering(24, pause=0.5):
            eventually(lambda: has_members(3), pause=0.2)
            assert api.post("/shop/plan", json={"existing": True}).json()["changes"] == []
        eventually(lambda: has_members(2), pause=0.2)
        follow(stoker, pipeline)
    print(f"{len(customers.accepted)} orders, and {len(customers.failures)} failures")
    assert customers.failures == [] and customers.releases == {"1", "2", "3"}
    events = api.get("/shop/events").json()["events"]
    resizes = [re.findall(r"^tier.web was scaled from (\d) to (\d)", e["reason"]) for e in events]
    assert [each for each in resizes if each] == [[("2", "3")], [("3", "2")]]
    (file,) = stoker.home.rglob("orders.db")
    with contextlib.closing(sqlite3.connect(file)) as orders:
        stored = [item for (item,) in orders.execute("SELECT item FROM orders")]
    assert sorted(stored) == sorted(["boots", *customers.accepted]) and len(stored) > 100
