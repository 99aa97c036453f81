"""`stoker disk`: the disks that the local cloud has saved."""

from __future__ import annotations

import dataclasses
import time

import click

from stoker.cli.machine import machine_cloud
from stoker.cli.terminal import Failed, json_option, print_json, print_table, say
from stoker.plugin.machine import SavedDiskSummary


@click.group()
def disk() -> None:
    """Manage the disks that snapshots and `deletion_policy: Snapshot` saved on the local cloud.

    To get one back, give its id as a server's image, or as a volume's backup_id.

    \b
    Example:
      stoker disk list
    """


@disk.command("list")
@json_option
def list_disks(as_json: bool) -> None:
    """List the saved disks, oldest first.

    \b
    Example:
      stoker disk list
    """
    with machine_cloud() as cloud:
        found = cloud.saved_disks()
    if as_json:
        print_json([dataclasses.asdict(each) for each in found])
    elif found:
        heading = ["ID", "OF", "STACK", "RESOURCE", "SAVED", "BY", "SIZE"]
        print_table([heading, *map(_row, found)])
    else:
        say("No disk is saved.")


@disk.command()
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@click.option("--force", is_flag=True, help="Even one of a stack's snapshot, which needs it.")
def remove(ids: tuple[str, ...], force: bool) -> None:
    """Remove saved disks for good. Servers and volumes that were made from them keep their data.

    \b
    Example:
      stoker disk remove saved-6f1c0e52-8a4b-4c53-9d1e-2f7a9b0c3d4e
    """
    with machine_cloud() as cloud:
        known = {each.id: each for each in cloud.saved_disks()}
        for saved_id in ids:
            if saved_id not in known:
                raise Failed(f'there is no saved disk "{saved_id}": see `stoker disk list`')
            if not (known[saved_id].final or force):
                raise Failed(
                    f"{saved_id} is part of a snapshot of {known[saved_id].stack}: delete that "
                    "snapshot or, if its stack was abandoned, add --force"
                )
        for saved_id in ids:
            cloud.remove_saved_disk(saved_id)
            say(f"Removed {saved_id}.")


def _row(saved: SavedDiskSummary) -> list[str]:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(saved.created_at))
    size = "incomplete" if saved.size is None else f"{saved.size / 2**20:,.1f} MB"
    by = "delete" if saved.final else "snapshot"
    return [saved.id, saved.of, saved.stack, saved.resource, when, by, size]
