"""Parse the command line, and replay or record the cases."""

from __future__ import annotations

import argparse
import gzip
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from . import __doc__ as description
from .bundles import Json, request_body
from .comparison import VERDICTS, mismatch
from .server import Server


def main() -> int:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("endpoint")
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--match", default="", help="regular expression for case names")
    parser.add_argument("--token", default="unused")
    parser.add_argument("--root", type=Path, help="where paths start, if not by CASES")
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--at-least", type=float, default=100, metavar="PERCENT")
    parser.add_argument("--record", action="store_true")
    parser.add_argument("-v", action="store_true", help="name the matching cases too")
    args = parser.parse_args()
    server = Server(args.endpoint, args.token)
    total = matched = 0
    for source in args.cases:
        opener: Any = gzip.open if source.suffix == ".gz" else open
        with opener(source, "rt") as stream:
            cases = json.load(stream)
        chosen = [case for case in cases if re.search(args.match, case["name"])]
        root = (args.root or source.parent).resolve()

        def ask(case: Json, root: Path = root) -> Json:
            act = server.validate if case["do"] == "validate" else server.create
            return act(request_body(case, root))

        with ThreadPoolExecutor(args.jobs) as pool:
            answers = list(pool.map(ask, chosen))
        for case, answer in zip(chosen, answers, strict=True):
            problem = None if args.record else mismatch(case, answer)
            total += 1
            matched += problem is None
            if problem or args.v:
                print(f"{case['name']}: {problem or 'same'}")
            if args.record:
                for verdict in (*VERDICTS, "crashed"):
                    case.pop(verdict, None)
                case.update(answer)
        if args.record:
            with opener(source, "wt") as stream:
                stream.write("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n")
    print(f"{matched} of {total} cases {'recorded' if args.record else 'match Heat'}")
    return 0 if total and 100 * matched >= args.at_least * total else 1
