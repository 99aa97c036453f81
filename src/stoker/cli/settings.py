"""The server's settings: each is a flag, a variable STOKER_*, or a key in the config file."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import click

from stoker.cli.home import Home
from stoker.cli.terminal import Failed
from stoker.hot.suggestions import did_you_mean

F = TypeVar("F", bound=Callable[..., Any])


def setting(flag: str, **details: Any) -> Callable[[F], F]:
    variable = "STOKER_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, envvar=variable, show_envvar=True, **details)


def database_options(command: F) -> F:
    config = setting(
        "--config",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        is_eager=True,
        expose_value=False,
        callback=_read_config,
        help="A TOML file of the flags of `serve`.  [default: config.toml in the state folder]",
    )
    db = setting(
        "--db",
        metavar="URL",
        help="sqlite:///FILE or postgresql://...  [default: SQLite in the state folder]",
    )
    key = setting(
        "--key-file",
        type=click.Path(dir_okay=False, path_type=Path),
        help="The encryption key.  [default: encryption.key in the state folder]",
    )
    return config(db(key(command)))


def database_place(db: str | None, key_file: Path | None) -> tuple[str, Path]:
    home = Home().path
    return db or f"sqlite:///{home / 'stoker.db'}", (key_file or home / "encryption.key").absolute()


def _read_config(ctx: click.Context, option: click.Parameter, given: Path | None) -> None:
    path = given or Home().path / "config.toml"
    if ctx.resilient_parsing or not path.exists():
        return
    try:
        text = path.read_text(encoding="utf-8-sig")
        written = tomllib.loads(text)
    except OSError as error:
        raise Failed(f"{path} cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise Failed(f"{path} is not TOML: {error}") from None
    root = ctx.find_root()  # `serve` imports this module, so it is reached through its group
    serve = cast(click.Command, cast(click.Group, root.command).get_command(root, "serve"))
    flags = {flag.name or "": flag for flag in serve.params if flag.expose_value}
    ctx.default_map = {}
    for key, value in written.items():
        name = key.replace("-", "_")
        try:
            if name not in flags:
                hint = did_you_mean(name, flags) or "see `stoker serve --help`"
                raise click.BadParameter(f"there is no such setting: {hint}")
            if name in ctx.default_map:
                raise click.BadParameter("it is set twice")
            ctx.default_map[name] = _checked(ctx, flags[name], value, path.absolute().parent)
        except click.BadParameter as error:
            raise Failed(f"{path}:{_line_of(key, text)}: {key}: {error.message}") from None


def _checked(ctx: click.Context, flag: Any, value: Any, folder: Path) -> Any:
    """A path starts from the file's own folder."""
    if flag.is_flag:
        fits, kind = type(value) is bool, "true or false"
    elif flag.multiple:
        value = [value] if flag.name == "local_egress" and type(value) is str else value
        fits, kind = type(value) is list and all(type(v) is str for v in value), "a list of strings"
    elif isinstance(flag.type, click.IntRange):
        fits, kind = type(value) is int, "a whole number"
    elif isinstance(flag.type, click.FloatRange):
        fits, kind = type(value) in (int, float), "a number"
    else:
        fits, kind = type(value) is str and "\0" not in value, "a string"
    if not fits:
        raise click.BadParameter(f"it must be {kind}")
    if isinstance(flag.type, click.Path):
        value = str(folder / value)
    if ctx.command.name == "serve":  # a backup must not fail for a setting that it does not use
        converted = flag.type_cast_value(ctx, value)
        flag.callback and flag.callback(ctx, flag, converted)
    return value


def _line_of(key: str, text: str) -> int:
    found = re.search(rf"""^[ \t\["']*{re.escape(key)}\b""", text, re.MULTILINE)
    return text.count("\n", 0, found.start()) + 1 if found else 1
