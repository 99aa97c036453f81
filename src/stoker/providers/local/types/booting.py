"""Starting a local server, and putting a failed boot into words."""

from __future__ import annotations

import base64
import enum
import glob
import shlex
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from stoker.plugin import Context
from stoker.providers.local.boot import instance, real_image, script, user_data
from stoker.providers.local.disks import Disk
from stoker.providers.local.model import images, names
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.records import Server
from stoker.providers.local.types import server_disks, server_limits, snapshots
from stoker.providers.local.types.recorded import cloud_of
from stoker.providers.schemas.agent import agent_settings
from stoker.providers.schemas.server import ServerProperties, boot_text, user_data_digest
from stoker.providers.schemas.user_data import wrapped

_LOG_LINES = 12


class Cause(enum.Enum):
    NEW_DISK = enum.auto()
    """Its own disk is erased first. A volume that it boots from never is."""
    STOPPED = enum.auto()
    RESTART = enum.auto()
    """A user asked for it, so a failure is only reported, and never leads to a replacement."""


def origin(props: ServerProperties) -> dict[str, str]:
    """The properties that a rebuild follows."""
    return {"image": props.image or "", "user_data": user_data_digest(props)}


def boot(ctx: Context, props: ServerProperties, server: Server, cause: Cause) -> None:
    text, fresh = boot_text(ctx, props), cause is Cause.NEW_DISK
    cloud = cloud_of(ctx)
    records = cloud.ledger.read()
    agent = agent_settings(ctx) if props.user_data_format == "SOFTWARE_CONFIG" else None
    disk, settings = Disk(cloud.state_dir, server.id), {}
    has_booted = disk.folder.exists()
    if image := images.booted_by(records, server.id):
        warnings = list(server_limits.warnings_for_an_image(props, text))
        seed = real_image.seed()
        settings = real_image.settings(
            instance.meta_data(records, server, props)
            | {"hostname": f"{server.hostname}.{names.DOMAIN}"},
            wrapped(
                props.user_data_format,
                text,
                ctx.metadata,
                props.admin_user,
                ctx.stoker.cloud.guest_url(),
            ),
            props.personality,
            instance.system_files(records, server),
            agent,
            has_agent=image.has_agent,
        )
    else:
        read = user_data.read(text)
        warnings = list(server_limits.warnings(props, read, text))
        if read.warnings:
            warnings.append(sandbox_hint(props))
        files = list(instance.sandbox_files(records, server, props))
        seed = script.seed(server, files, read, agent, sandbox_hint(props), again=not fresh)
    if fresh:
        # Nothing tells whether `check` knew the text, so its warnings are repeated here.
        for warning in warnings:
            ctx.stoker.note(warning)
        saved = server_disks.saved_source(ctx, records, props)
        cloud.keeper.ask("stop", server=server.id)
        disk.erase()
        if saved:
            disk.set_origin({})
            snapshots.fill(ctx, server, saved)
        disk.set_origin(origin(props))
    cloud.keeper.ask(
        "boot",
        start=True,
        server=server.id,
        seed=encoded(seed | instance.seed(records, server, props)),
        settings=encoded(settings),
        notify=f"{urlsplit(ctx.stoker.signal_url).path}/changed?token={ctx.stoker.signal_token}",
        again=cause is Cause.STOPPED,
        has_booted=has_booted,
    )


def encoded(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: base64.b64encode(content).decode() for name, content in files.items()}


def sandbox_hint(props: ServerProperties) -> str:
    name = server_disks.own_image(props)
    alias = f" --alias {shlex.quote(glob.escape(name))}" if name and name != "debian" else ""
    return (
        "this server is a sandbox, with no init system, cloud-init or package manager. For a real "
        f"image, run `stoker image build debian{alias}`, and make the server again"
    )


def failure_report(
    ctx: Context, props: ServerProperties, records: Records, failures: Sequence[str]
) -> str:
    server_id = ctx.id or ""
    if not images.booted_by(records, server_id):
        advice = f"\nNote that {sandbox_hint(props)}."
    else:
        advice = "\nNote that a restart does not run its user data again: that takes a new server."
        if not records.settings.get("local_egress"):
            advice += (
                " Servers have no way out. To download anything, they need `local_egress = "
                '"internet"` in the state folder\'s config.toml, and `stoker stop`.'
            )
    log = Disk(cloud_of(ctx).state_dir, server_id).log()
    until = log.rpartition(f"stoker: {failures[0]}")[0] or log  # later lines change, and say less
    # Lines stay whole, since a secret that is cut could not be masked.
    lines = "".join(f"\n  {line}" for line in until.strip().splitlines()[-_LOG_LINES:])
    return f"its boot failed: {'; '.join(failures)}.{advice}\nIts log had reached:{lines}"
