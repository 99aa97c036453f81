"""Parse the command line, and print the results."""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict

from . import __doc__ as description
from .api import Api
from .cases import chain, flat, group
from .results import Result, median, row
from .run import Run


def main() -> int:
    cases = [flat("single", 1), flat("flat100", 100), chain(100)]
    cases += [flat("many20x10", 10, stacks=20), group(100), flat("flat1000", 1000)]
    names = [case.name for case in cases]
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("endpoint")
    parser.add_argument("--cases", nargs="+", choices=names, default=names)
    parser.add_argument("--repeat", type=int, default=1, help="report the median")
    parser.add_argument("--timeout", type=float, default=300, help="seconds per step")
    parser.add_argument("--pids", default="", help="server process ids, with commas")
    parser.add_argument("--token", default="unused", help="X-Auth-Token to send")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    api = Api(args.endpoint, args.token, args.timeout)
    pids = [int(pid) for pid in args.pids.split(",") if pid]

    Run(api, flat("(warm-up)", 1), pids).life_cycle()
    results = []
    for case in (c for c in cases if c.name in args.cases):
        steps: dict[str, list[Result]] = {}
        for _ in range(args.repeat):
            for result in Run(api, case, pids).life_cycle():
                steps.setdefault(result.step, []).append(result)
        results += [median(runs) for runs in steps.values()]
    if args.json:
        report = {"endpoint": args.endpoint, "results": [asdict(r) for r in results]}
        print(json.dumps(report, indent=1))
    else:
        print(f"{'case':<11}{'step':<12}{'wall s':>9}{'CPU s':>9}{'peak MB':>9}  check")
        print("\n".join(map(row, results)))
    return 1 if any(r.error for r in results) else 0
