"""Requests that would take all of a server's memory or time, on a server with little of either."""

import contextlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.heat import HeatStack
from tests.support.server import Stoker

VERSION = "heat_template_version: 2021-04-16\n"
BOMB = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12))
NESTED = VERSION + "resources: {a: {type: self.yaml}, b: {type: self.yaml}}"
GROUP = "{type: OS::Heat::ResourceGroup, properties: {count: %s, resource_def: %s}}"
NONE = "{type: OS::Heat::None}"


def body(text, **more):
    return json.dumps({"stack_name": "abuse", "template": VERSION + text, **more}).encode()


def value(of):
    return body(f"resources: {{v: {{type: OS::Heat::Value, properties: {{value: {of}}}}}}}")


def yaql(expression):
    return value(json.dumps({"yaql": {"expression": expression, "data": 1}}))


def pattern(text):
    rule = json.dumps({"type": "string", "constraints": [{"allowed_pattern": text}]})
    return body(f"parameters: {{p: {rule}}}", parameters={"p": "a" * 500_000 + "!"})


CASES = {
    "an oversized body": (lambda: iter([bytes(2**20)] * 70), "over 64 MiB"),
    "a body of very many items": (
        lambda: b'{"template": [' + b"[]," * 20_000_000 + b"1]}",
        "items",
    ),
    "a template of very many items": (lambda: body(f"a: [{'[],' * 5_000_000}]"), "items"),
    "an alias bomb": (lambda: body("a0: &a0 [x]\n" + BOMB), "items"),
    "nested JSON": (lambda: b"[" * 10**6, "levels deep"),
    "nested YAML": (lambda: value("[" * 200 + "]" * 200), "levels deep"),
    "a template in itself": (
        lambda: body(NESTED[len(VERSION) :], files={"self.yaml": NESTED}),
        "self",
    ),
    "a count of a billion": (
        lambda: body(f"resources: {{g: {GROUP % (10**9, NONE)}}}"),
        "has room for",
    ),
    "a billion by multiplying": (
        lambda: body(f"resources: {{g: {GROUP % (1000, GROUP % (1000, GROUP % (1000, NONE)))}}}"),
        "has room for",
    ),
    "an endless sequence": (lambda: yaql("sequence().where($ < 0).first()"), "yaql"),
    "a long yaql loop": (lambda: yaql("range(9999).select(range(9999).sum()).sum()"), "yaql"),
    "a huge yaql value": (lambda: yaql("'x' * 10000000000"), "yaql"),
    "a huge yaql number": (lambda: yaql("pow(9, pow(9, 12))"), "yaql"),
    "a catastrophic yaql pattern": (lambda: yaql("('a' * 500000 + '!') =~ '^(a|a?)+$'"), "yaql"),
    "a catastrophic pattern": (lambda: pattern("(a|a?)+$"), "took over"),
    "a pattern that is huge to compile": (lambda: pattern("((a{9999}){9999}){9999}"), "pattern"),
}


@contextlib.contextmanager
def capped_server(folder):
    stoker = Stoker(folder, MALLOC_ARENA_MAX="2")
    stoker.program = ["prlimit", f"--data={2**30}", *stoker.program]
    try:
        yield stoker.serve()
    finally:
        stoker.close()


def peak_memory(stoker):
    status = Path(f"/proc/{stoker.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def while_others_move(stoker, work):
    """What `work` returns, and how many small stacks were made meanwhile."""
    over, http = threading.Event(), stoker.http()

    def others():
        made = 0
        while not over.is_set():
            HeatStack(http, f"resources: {{n: {NONE}}}")
            made += not over.is_set()
        return made

    with ThreadPoolExecutor(1) as pool:
        made = pool.submit(others)
        try:
            result = work()
        finally:
            over.set()
    return result, made.result()
