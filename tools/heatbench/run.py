"""Taking one case through its life, and timing each step."""

from __future__ import annotations

import os
import sys
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from .api import Api, BenchError
from .cases import Case
from .results import Result, row


class Run:
    """One pass over a case's life cycle."""

    def __init__(self, api: Api, case: Case, pids: list[int]) -> None:
        self.api, self.case, self.pids = api, case, pids
        prefix = f"bench-{uuid.uuid4().hex[:8]}"
        self.names = [f"{prefix}-{i}" for i in range(case.stacks)]
        self.paths: dict[str, str] = {}

    def each(self, action: Callable[[str], object]) -> None:
        with ThreadPoolExecutor(len(self.names)) as pool:
            list(pool.map(action, self.names))

    def settle(self, request: Callable[[str], object], action: str) -> None:
        began = time.perf_counter()
        self.each(request)
        query = "&".join(f"name={name}" for name in self.names)
        while True:
            listed = self.api.call("GET", f"/stacks?{query}")["stacks"]
            ours = [s for s in listed if s["stack_name"] in self.paths]
            for stack in ours:
                if stack["stack_status"] == f"{action}_FAILED":
                    raise BenchError(f"{action}_FAILED: {stack['stack_status_reason']}")
            done = sum(s["stack_status"] == f"{action}_COMPLETE" for s in ours)
            if done == len(ours if action == "DELETE" else self.names):
                return
            elapsed = time.perf_counter() - began
            if elapsed > self.api.timeout:
                raise BenchError(f"timeout after {self.api.timeout:g} s")
            time.sleep(min(1.0, max(0.01, elapsed / 25)))

    def create(self) -> None:
        def post(name: str) -> None:
            body = {"stack_name": name, **self.case.body("one")}
            made = self.api.call("POST", "/stacks", body)["stack"]
            self.paths[name] = f"/stacks/{name}/{made['id']}"

        self.settle(post, "CREATE")

    def update(self, x: str) -> None:
        body = self.case.body(x)
        self.settle(lambda name: self.api.call("PUT", self.paths[name], body), "UPDATE")

    def delete(self) -> None:
        self.names = list(self.paths)
        if self.names:
            self.settle(lambda n: self.api.call("DELETE", self.paths[n]), "DELETE")
        self.paths.clear()

    def check_outputs(self, x: str) -> None:
        for path in self.paths.values():
            outputs = self.api.call("GET", path)["stack"].get("outputs", [])
            got = {o["output_key"]: o["output_value"] for o in outputs}
            if got != self.case.expect(x):
                raise BenchError(f"wrong outputs: {got!r:.200}")

    def list_nested(self) -> None:
        for path in self.paths.values():
            found = self.api.call("GET", f"{path}/resources?nested_depth=5")
            states = [r["resource_status"] for r in found["resources"]]
            if states != ["CREATE_COMPLETE"] * self.case.nested_count:
                raise BenchError(f"wrong listing: {len(states)} of {set(states)}")

    def cpu(self) -> float:
        stats = (Path(f"/proc/{pid}/stat").read_text() for pid in self.pids)
        ticks = sum(int(t) for s in stats for t in s.rsplit(")")[-1].split()[11:13])
        return ticks / os.sysconf("SC_CLK_TCK")

    def peak_rss(self) -> float:
        """High-water mark since the processes started, in MB."""
        texts = (Path(f"/proc/{pid}/status").read_text() for pid in self.pids)
        return sum(int(t.split("VmHWM:")[1].split()[0]) for t in texts) / 1024

    def step(self, name: str, act: Callable[[], None], x: str | None = None) -> Result:
        result = Result(self.case.name, name, 0, None, None)
        cpu, began = self.cpu(), time.perf_counter()
        try:
            try:
                act()
            finally:
                result.wall_s = round(time.perf_counter() - began, 4)
                if self.pids:
                    result.cpu_s = round(self.cpu() - cpu, 2)
                    result.peak_rss_mb = round(self.peak_rss())
            if x is not None:
                self.check_outputs(x)
        except BenchError as error:
            result.error = str(error)[:300]
        print(row(result), file=sys.stderr, flush=True)
        return result

    def life_cycle(self) -> list[Result]:
        steps: list[tuple[str, Callable[[], None], str | None]] = [
            ("create", self.create, "one"),
            ("show", partial(self.check_outputs, "one"), None),
            ("list-nested", self.list_nested, None),
            ("update-noop", partial(self.update, "one"), "one"),
            ("update-one", partial(self.update, "two"), "two"),
        ]
        results = []
        for name, act, x in steps:
            if name != "list-nested" or self.case.nested_count:
                results.append(self.step(name, act, x))
                if results[-1].error:
                    break
        return [*results, self.step("delete", self.delete)]
