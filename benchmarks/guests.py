"""How long servers with a real image take to boot, and how much memory each takes at rest."""

import sys
import time
from pathlib import Path

from tests.support.island import Island

MOST_SECONDS = {1: 15, 10: 90}
TEMPLATE = """
parameters:
  count: {type: number}
resources:
  handle: {type: OS::Heat::WaitConditionHandle}
  wait:
    type: OS::Heat::WaitCondition
    properties: {handle: {get_resource: handle}, count: {get_param: count}, timeout: 200}
  group:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: count}
      resource_def:
        type: OS::Nova::Server
        properties:
          image: debian
          flavor: any
          user_data_format: RAW
          user_data: {list_join: ["\\n", ["#!/bin/sh", get_attr: [handle, curl_cli]]]}
outputs:
  pids: {value: {get_attr: [group, show, pid]}}
"""


def megabytes(pid):
    """The proportional set size of a server's processes, with the launcher that started them."""

    def with_descendants(pid):
        children = (p.read_text().split() for p in Path(f"/proc/{pid}/task").glob("*/children"))
        return [pid, *(each for some in children for n in some for each in with_descendants(n))]

    launcher = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1]
    rollups = (Path(f"/proc/{n}/smaps_rollup").read_text() for n in with_descendants(launcher))
    return sum(int(text.partition("Pss:")[2].split()[0]) for text in rollups) / 1024


def main():
    island, missed = Island(), False
    try:
        island.add_image()
        island.run("start")
        for count, most in MOST_SECONDS.items():
            began = time.perf_counter()
            island.run("up", "s", island.write("t.yaml", TEMPLATE), "-p", f"count={count}")
            seconds = time.perf_counter() - began
            for member in range(count):
                island.booted("s", f"group.{member}")
            time.sleep(3)
            sizes = [megabytes(pid) for pid in island.json("outputs", "s")["pids"]]
            print(f"{count} at once: {seconds:.1f} s from `up` to the last signal (at most {most})")
            print(f"  each at rest: {min(sizes):.0f} to {max(sizes):.0f} MB")
            missed |= seconds > most
            island.empty()
    finally:
        island.close()
    return missed


if __name__ == "__main__":
    sys.exit(main())
