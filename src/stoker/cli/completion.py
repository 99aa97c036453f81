"""`stoker completion`, and what the shell is offered."""

from __future__ import annotations

from typing import Any

import click


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, flags, stacks and types in a shell.

    \b
    Examples:
      eval "$(stoker completion bash)"
      stoker completion fish >~/.config/fish/completions/stoker.fish
    """
    from click.shell_completion import get_completion_class

    if writer := get_completion_class(shell):
        click.echo(writer(ctx.find_root().command, {}, "stoker", "_STOKER_COMPLETE").source())


def stack_names(ctx: click.Context, argument: click.Parameter, begun: str) -> list[str]:
    return [
        name for each in _ask(ctx).get("stacks", ()) if (name := each["name"]).startswith(begun)
    ]


def resource_paths(ctx: click.Context, argument: click.Parameter, begun: str) -> list[str]:
    listed = _ask(ctx, ctx.params.get("name") or "").get("resources", ())
    paths = (each["resource"] for each in listed)
    return [path for path in paths if path.startswith(begun) and _is_plain(path)]


def type_names(ctx: click.Context, argument: click.Parameter, begun: str) -> list[str]:
    from stoker.plugin.catalog import Catalog

    names = Catalog.installed(ctx.params.get("cloud") or "local").names()
    return [name for name in names if name.lower().startswith(begun.lower())]


def _is_plain(text: str) -> bool:
    """Whether a word is safe to offer, given that Bash inserts it unquoted."""
    return all(letter.isalnum() or letter in "._-" for letter in text)


def _ask(ctx: click.Context, *steps: str) -> dict[str, Any]:
    """A key press must neither start a server nor print an error."""
    from stoker.cli.client import Client
    from stoker.cli.home import Home

    url, project, os_cloud = map(ctx.params.get, ("url", "project", "os_cloud"))
    if not (url or Home().server()):
        return {}
    try:
        return dict(Client(url, project or "default", os_cloud, patience=3).call("GET", *steps))
    except click.ClickException:
        return {}
