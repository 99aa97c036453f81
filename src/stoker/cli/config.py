"""`stoker config render`: settings from etcd, as an INI file. It needs no server."""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from pathlib import Path

import click

from stoker.cli.terminal import Failed
from stoker.etcd import ini
from stoker.etcd.gateway import EtcdError
from stoker.etcd.reading import Access, sections

_FILE = click.Path(exists=True, dir_okay=False)


@click.group()
def config() -> None:
    """Read the settings that a Stoker::Etcd::Tree has published.

    \b
    Example:
      stoker config render /config/keystone --endpoint http://127.0.0.1:2379
    """


@config.command()
@click.argument("prefix")
@click.option(
    "--endpoint",
    "endpoints",
    metavar="URL",
    multiple=True,
    default=["http://127.0.0.1:2379"],
    show_default=True,
    help="A member of etcd. Repeat it for each.",
)
@click.option("--ca-file", type=_FILE, help="The certificate to trust.")
@click.option("--cert-file", type=_FILE, help="The client's certificate.")
@click.option("--key-file", type=_FILE, help="Its key.")
@click.option("--username", help="A user of etcd, whose password is in STOKER_ETCD_PASSWORD.")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="The file.")
@click.option("--watch", is_flag=True, help="Keep the file current.")
@click.option(
    "--interval",
    type=click.FloatRange(0.05),
    default=2.0,
    show_default=True,
    help="Seconds between the reads of --watch.",
)
@click.option("--exec", "command", metavar="COMMAND", help="Run it after each change of the file.")
def render(
    prefix: str,
    endpoints: tuple[str, ...],
    output: Path | None,
    watch: bool,
    interval: float,
    command: str | None,
    **login: str | None,
) -> None:
    """Write the keys PREFIX/SECTION/OPTION as INI.

    \b
    Example:
      stoker config render /config/keystone -o keystone.conf --watch --exec 'systemctl reload web'
    """
    if output is None and (watch or command):
        raise click.UsageError("--watch and --exec need --output")
    access = Access(list(endpoints), password=os.environ.get("STOKER_ETCD_PASSWORD"), **login)
    owed, said = False, None
    while True:
        try:
            text = ini.render(sections(access, prefix))
            if output is None:
                click.echo(text, nl=False)
                return
            owed = _replace(output, text.encode()) or owed
            if command and owed and (status := subprocess.call(command, shell=True)):
                raise EtcdError(f"the command of --exec ends with status {status}")
            owed, said = False, None
        except EtcdError as error:
            if not watch:
                raise Failed(str(error)) from None
            if str(error) != said:
                click.echo(f"{(said := str(error))}; trying again", err=True)
        if not watch:
            return
        time.sleep(interval)


def _replace(path: Path, content: bytes) -> bool:
    """Replace the file atomically. It keeps its owner and mode, and a new one is private."""
    path = path.resolve()
    try:
        if path.exists() and not path.is_file():
            raise EtcdError(f"{path} is not a plain file")
        if path.exists() and path.read_bytes() == content:
            return False
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            with (new := Path(folder, "new")).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            new.chmod(path.stat().st_mode if path.exists() else 0o600)
            if path.exists():
                os.chown(new, path.stat().st_uid, path.stat().st_gid)
            new.replace(path)
    except OSError as error:
        raise EtcdError(f"{path} cannot be written: {error.strerror}") from None
    return True
