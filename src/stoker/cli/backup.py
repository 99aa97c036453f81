"""`stoker backup`, `restore` and `rotate-key`, which open the database themselves."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

import click

from stoker.cli.home import Home
from stoker.cli.settings import database_options, database_place
from stoker.cli.terminal import Failed, count, say


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    from stoker.store.errors import StoreError

    try:
        yield
    except StoreError as error:
        raise Failed(str(error)) from None


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@database_options
def backup(file: Path, db: str | None, key_file: Path | None) -> None:
    """Write a snapshot of the database to a new file. Servers may keep running.

    \b
    Example:
      stoker backup stoker-monday.db
    """
    from stoker.engine.service import backup

    url, key = database_place(db, key_file)
    with _plain_errors():
        stacks = backup.back_up(url, key, file.absolute())
    say(f"Wrote {count(stacks, 'stack')} to {file}.")
    say(f"It cannot be read without {key}, so keep a copy of that, somewhere else.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--no-pause",
    is_flag=True,
    help="Let stacks carry on at once. Only for a backup made after the last server stopped.",
)
@database_options
def restore(file: Path, no_pause: bool, db: str | None, key_file: Path | None) -> None:
    """Fill a new database from a backup, whose key must be in place.

    Stacks arrive paused, and operations that were running are cancelled.

    \b
    Example:
      stoker restore stoker-monday.db --db postgresql://stoker@db.example.com/stoker
    """
    from stoker.engine.service import backup

    Home().make()
    with _plain_errors():
        stacks = backup.restore(*database_place(db, key_file), file, pause=not no_pause)
    say(f"Restored {count(stacks, 'stack')}.")
    if stacks and not no_pause:
        say("Each is paused. See `stoker drift NAME`, and then `stoker resume NAME`.")


@click.command("rotate-key")
@database_options
def rotate_key(db: str | None, key_file: Path | None) -> None:
    """Encrypt the database with a new key. No server may be running.

    \b
    Example:
      stoker stop && stoker rotate-key
    """
    from stoker.engine.service import backup

    url, key = database_place(db, key_file)
    with _plain_errors():
        records, old = backup.rotate_key(url, key)
    say(f"Encrypted {count(records, 'record')} with a new key, which is in {key}.")
    say(f"Copy it to each other server. Earlier backups need the old key, now in {old}.")
