"""`stoker autostart`: this user's server as a service of their systemd."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import click

from stoker.cli import background
from stoker.cli.home import Home
from stoker.cli.terminal import Failed, say

_MARK = "# Written by `stoker autostart on`, and removed by `stoker autostart off`."
_CLIENT_SETTINGS = {"URL", "PROJECT", "OS_CLOUD", "TOKEN", "ETCD_PASSWORD"}


@click.command()
@click.argument("state", type=click.Choice(["on", "off"]), required=False)
def autostart(state: str | None) -> None:
    """Start this user's server at each login, so that it watches and repairs after a reboot.

    It gets the STOKER_ settings that are set now. With no argument, say whether it is on.

    \b
    Example:
      stoker autostart on
    """
    units = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user"
    unit, link = units / "stoker.service", units / "default.target.wants/stoker.service"
    try:
        if state and unit.exists() and not unit.read_text(errors="replace").startswith(_MARK):
            raise Failed(f"{unit} was not written by this command, so it is left alone")
        if state == "on":
            text = _unit(Home())
            link.parent.mkdir(parents=True, exist_ok=True)
            unit.touch(mode=0o600)  # a database's URL may hold a password
            unit.write_text(text)
            link.unlink(missing_ok=True)
            link.symlink_to(unit)
        elif state == "off":
            link.unlink(missing_ok=True)
            unit.unlink(missing_ok=True)
    except OSError as error:
        raise Failed(f"{unit} cannot be changed: {error.strerror}") from None
    if not link.exists():
        return say("The server does not start at login.")
    say(f"The server starts at login, by {unit}.")
    if not Path("/run/systemd/system").is_dir():
        return say("warning: systemd does not run on this machine, so nothing reads that file")
    return say("`loginctl enable-linger` starts it when the machine boots.")


def _unit(home: Home) -> str:
    """KillMode=process lets the local cloud's servers run on, as they do after `stoker stop`."""
    home.make()
    settings = {
        name: value
        for name, value in os.environ.items()
        if name.startswith("STOKER_") and name.removeprefix("STOKER_") not in _CLIENT_SETTINGS
    }
    variables = settings | background.paths(home)
    lines = [
        *(_MARK, "[Unit]", "Description=Stoker", "", "[Service]", "Type=oneshot"),
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()),
        f"ExecStart={_quoted(sys.executable)} -P -m stoker start",
        f"ExecStop={_quoted(sys.executable)} -P -m stoker stop",
        *("RemainAfterExit=yes", "KillMode=process", "", "[Install]", "WantedBy=default.target"),
    ]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    escaped = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\x{byte:02x}"
        for byte in os.fsencode(text)
    )
    return '"' + escaped.replace("%", "%%") + '"'
