"""The command's entry point, and the table of its subcommands."""

from __future__ import annotations

import gc
import importlib
import sys

import click

_COMMANDS = {
    "validate": "validate:validate",
    "test": "trial:trial",
    "plan": "deploy:plan",
    "up": "deploy:up",
    "down": "deploy:down",
    "cancel": "deploy:cancel",
    "history": "history:history",
    "diff": "history:diff",
    "revert": "history:revert",
    "list": "show:list_stacks",
    "show": "show:show",
    "outputs": "show:outputs",
    "events": "show:events",
    "graph": "graph:graph",
    "scale": "control:scale",
    "signal": "control:signal",
    "drift": "control:drift",
    "pause": "control:pause",
    "resume": "control:resume",
    "maintenance": "maintenance:maintenance",
    "exec": "servers:exec_command",
    "ssh": "servers:ssh",
    "logs": "logs:logs",
    "restart": "servers:restart",
    "image": "images:image",
    "disk": "disks:disk",
    "import": "transfers:import_stacks",
    "export": "transfers:export",
    "config": "config:config",
    "types": "types:types",
    "schema": "schema:schema",
    "ui": "ui:ui",
    "completion": "completion:completion",
    "env": "machine:env",
    "doctor": "machine:doctor",
    "start": "machine:start",
    "stop": "machine:stop",
    "autostart": "autostart:autostart",
    "serve": "serve:serve",
    "backup": "backup:backup",
    "restore": "backup:restore",
    "rotate-key": "backup:rotate_key",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Click would cut each summary off at the end of its line."""
        commands = ((name, self.get_command(ctx, name)) for name in _COMMANDS)
        with formatter.section("Commands"):
            formatter.write_dl([(n, each.get_short_help_str(200)) for n, each in commands if each])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, _, name = _COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(importlib.import_module(f"stoker.cli.{module}"), name)
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="stoker", prog_name="stoker")
def stoker() -> None:
    """Deploy OpenStack Heat templates, on this machine or on a cloud.

    \b
    Example:
      stoker up web web.yaml -p count=3
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    gc.set_threshold(50_000)  # most commands end before there is anything worth collecting
    try:
        stoker(prog_name="stoker")
    finally:
        gc.freeze()  # which spares the interpreter a last collection as it exits
