"""One run of the suite, with its settings and its report."""

from __future__ import annotations

import argparse
import collections
import json
import multiprocessing
import os
import re
import time
import warnings
from pathlib import Path

from .identity import identity_stub
from .units import UNITS, discover, name_of, run_unit

CONF = """\
[DEFAULT]
log_file = {tmp}/tempest.log
[oslo_concurrency]
lock_path = {tmp}
[identity]
uri_v3 = {identity}
[service_available]
heat = true
nova = false
neutron = false
cinder = false
glance = false
swift = false
[heat_plugin]
auth_url = {identity}
username = demo
password = unused
admin_username = admin
admin_password = unused
project_name = {project}
admin_project_name = {project}
user_domain_id = default
project_domain_id = default
region = RegionOne
build_interval = 1
build_timeout = {timeout}
hidden_stack_tag = hidden
dns_servers = 127.0.0.1
[heat_features_enabled]
stack_cancel = true
"""


def run(args: argparse.Namespace, tmp: str) -> int:
    endpoint = args.endpoint.rstrip("/")
    identity = identity_stub(args.identity_port, endpoint, args.token)
    Path(tmp, "tempest.conf").write_text(
        CONF.format(
            tmp=tmp, identity=identity, project=endpoint.rsplit("/", 1)[1],
            timeout=args.timeout,
        )
    )  # fmt: skip
    for name in list(os.environ):
        if name.startswith("OS_") or name == "HEAT_URL" or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(TEMPEST_CONFIG_DIR=tmp, TEMPEST_CONFIG="tempest.conf", OS_TOKEN=args.token)
    warnings.simplefilter("ignore")
    only = set(args.only.read_text().splitlines()) - {""} if args.only else None

    def wanted(name: str) -> bool:
        return (only is None or name in only) and bool(re.search(args.match, name))

    UNITS.extend(u for u in discover() if any(wanted(name_of(t)) for t in u))
    if args.list:
        print("\n".join(name_of(t) for unit in UNITS for t in unit))
        return 0
    began, rows = time.monotonic(), []
    jobs = [(i, args.timeout) for i in range(len(UNITS))]
    with multiprocessing.get_context("fork").Pool(args.jobs) as pool:
        for unit in pool.imap_unordered(run_unit, jobs):
            for row in (r for r in unit if wanted(r["id"])):
                rows.append(row)
                print(f"{row['status']} {row['seconds']:7.2f} {row['id']}", flush=True)
            if args.out:
                args.out.write_text(json.dumps(rows, indent=1))
    counts = collections.Counter(row["status"] for row in rows)
    print(f"{dict(counts)} in {time.monotonic() - began:.0f} s, {args.jobs} jobs")
    passed = {row["id"] for row in rows if row["status"] == "pass"}
    missing = sorted(name for name in (only or set()) - passed if wanted(name))
    for name in missing:
        print("expected to pass:", name)
    return 1 if missing or counts["fail"] or not rows else 0
