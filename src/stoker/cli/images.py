"""`stoker image`: the root file systems that the local cloud's servers boot."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from stoker.cli.machine import machine_cloud
from stoker.cli.terminal import Failed, json_option, plain, print_json, print_table, say
from stoker.plugin.machine import Progress

_alias_option = click.option(
    "--alias",
    "aliases",
    metavar="GLOB",
    multiple=True,
    help="Other names that templates may call it by, such as '*buntu*'. It can be repeated.",
)


@click.group()
def image() -> None:
    """Manage the images that give servers of the local cloud a real operating system.

    They are kept in this user's state folder. A server whose image is not among them is a sandbox.

    \b
    Example:
      stoker image build debian --alias '*buntu*'
    """


@image.command()
@click.argument("distribution", type=click.Choice(["debian"]))
@_alias_option
@click.option("--name", help="What to call it, if not after its distribution.")
@click.option(
    "--include", metavar="PACKAGE", multiple=True, help="One more package. It can be repeated."
)
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also keep its tarball here, for `image add` on another machine.",
)
def build(
    distribution: str,
    aliases: tuple[str, ...],
    name: str | None,
    include: tuple[str, ...],
    output: Path | None,
) -> None:
    """Build an image with systemd, cloud-init and sshd, from this machine's apt sources.

    \b
    Example:
      stoker image build debian --alias '*buntu*' --include puppet-agent
    """
    name = distribution if name is None else name
    packages = [package for listed in include for package in listed.split(",")]
    with machine_cloud() as cloud, _progress() as progress:
        cloud.build_image(name, packages, aliases, output and output.absolute(), progress)
    say(f"Registered the image {name}.")


@image.command()
@click.argument("name")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@_alias_option
def add(name: str, file: Path, aliases: tuple[str, ...]) -> None:
    """Register the tarball of a root file system that has systemd and cloud-init.

    \b
    Example:
      stoker image add ubuntu noble-server-cloudimg-amd64-root.tar.xz --alias '*buntu*'
    """
    if not file.is_file():
        raise Failed(f"{file} is not a regular file: save the tarball first")
    with machine_cloud() as cloud, _progress() as progress:
        cloud.add_image(name, file, aliases, progress)
    say(f"Registered the image {name}.")


@image.command()
@click.argument("name")
@click.argument("globs", nargs=-1)
def alias(name: str, globs: tuple[str, ...]) -> None:
    """Replace an image's aliases. Servers that exist keep the image that they have.

    \b
    Example:
      stoker image alias debian '*buntu*' 'Debian*'
    """
    with machine_cloud() as cloud:
        cloud.set_aliases(name, globs)


@image.command("list")
@json_option
def list_images(as_json: bool) -> None:
    """List the registered images.

    \b
    Example:
      stoker image list
    """
    with machine_cloud() as cloud:
        found = cloud.images()
    if as_json:
        print_json([dataclasses.asdict(each) for each in found])
    elif found:
        rows = [
            [e.name, e.system, f"{e.size >> 20} MB", str(len(e.used_by)), " ".join(e.aliases)]
            for e in found
        ]
        print_table([["NAME", "SYSTEM", "SIZE", "DISKS", "ALIASES"], *rows])
    else:
        say("No image is registered. `stoker image build debian` makes one.")


@image.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove an image, unless a server or a volume uses it.

    \b
    Example:
      stoker image remove debian
    """
    with machine_cloud() as cloud:
        cloud.remove_image(name)
    say(f"Removed the image {name}.")


@contextlib.contextmanager
def _progress() -> Iterator[Progress]:
    """A bar on a terminal, and elsewhere a line for each step."""
    if not sys.stderr.isatty():
        told: set[str] = set()

        def tell(step: str, share: float | None) -> None:
            if step not in told:
                told.add(step)
                say(f"{step}...")

        yield tell
        return
    from rich import console, markup, progress

    columns = (*progress.Progress.get_default_columns()[:3], progress.TimeElapsedColumn())
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda step, share: bar.update(
            task,
            description=markup.escape(plain(step)),
            total=None if share is None else 1,
            completed=share,
        )
