"""Fill the databases, with each service's own management tool."""

import importlib.metadata
import os
import sys

from . import swift
from .layout import REGION, Cloud, project_of


def migrations(cloud: Cloud, name: str) -> tuple[str, list[list[str]]]:
    """The management tool of a service, and the commands that fill its database."""
    keystone = cloud.url("keystone")
    bootstrap = [
        "bootstrap",
        f"--bootstrap-region-id={REGION}",
        *(f"--bootstrap-{kind}-url={keystone}" for kind in ("public", "internal", "admin")),
    ]
    return {
        "keystone": ("keystone-manage", [["db_sync"], bootstrap]),
        "glance": ("glance-manage", [["db", "sync"]]),
        "placement": ("placement-manage", [["db", "sync"]]),
        "neutron": ("neutron-db-manage", [["upgrade", "heads"]]),
        "nova": (
            "nova-manage",
            [
                ["api_db", "sync"],
                ["cell_v2", "map_cell0"],
                ["cell_v2", "create_cell", "--name=cell1"],
                ["db", "sync"],
            ],
        ),
        "cinder": ("cinder-manage", [["db", "sync"]]),
        "octavia": ("octavia-db-manage", [["upgrade", "head"]]),
        "designate": ("designate-manage", [["database", "sync"]]),
        # Also makes the stock archive policies, and a rule that gives every metric "low".
        "gnocchi": ("gnocchi-upgrade", [["--sacks-number=4"]]),
        "aodh": ("aodh-dbsync", [[]]),
        "heat": ("heat-manage", [["db_sync"]]),
        "barbican": ("barbican-manage", [["db", "upgrade"]]),
    }[project_of(name)]


def migrate(cloud: Cloud, name: str) -> None:
    """Import the management tool once, then fork for each of its commands."""
    if name == "swift":
        swift.build_rings(cloud)
        return
    tool, commands = migrations(cloud, name)
    os.environ["OS_BOOTSTRAP_PASSWORD"] = cloud.password
    sys.argv = [tool, "--config-file", str(cloud.conf(name))]
    (entry_point,) = importlib.metadata.entry_points(group="console_scripts", name=tool)
    tool_main = entry_point.load()
    for command in commands:
        if (pid := os.fork()) == 0:
            sys.argv += command
            sys.exit(tool_main())
        if os.waitpid(pid, 0)[1]:
            sys.exit(f"{tool} {' '.join(command)} failed")
