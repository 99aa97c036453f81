"""Gathering a template, its environments and every file that they name, from this machine."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from stoker.cli.terminal import Failed, short_name
from stoker.hot import limits
from stoker.hot.files import TEMPLATE_ENDINGS, decode, relative_name

if TYPE_CHECKING:
    from stoker.graph.model.blueprint import Bundle

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_MAY_NAME_A_FILE = re.compile("|".join(map(re.escape, ("get_file", "\\", *TEMPLATE_ENDINGS))))
"""An escape could spell any of the others. Text with none of these need not be parsed."""


def input_options(command: F) -> F:
    environments = click.option(
        *("-e", "--environment", "environments"),
        type=FILE,
        multiple=True,
        help="An environment file. Later ones win.",
    )
    parameters = click.option(
        *("-p", "--parameter", "parameters"),
        metavar="KEY=VALUE",
        multiple=True,
        callback=_pairs,
        help="A parameter's value.",
    )
    return environments(parameters(command))


def _pairs(ctx: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    for position, pair in enumerate(given, 1):
        if "=" not in pair[1:]:  # it may be a secret, so it is not repeated
            raise click.BadParameter(f"write each as KEY=VALUE: -p number {position} is not")
        if pair != pair.encode(errors="replace").decode():
            raise click.BadParameter(f"the value of {pair.partition('=')[0]} is not UTF-8")
    return {key: value for key, _, value in (pair.partition("=") for pair in given)}


def gather(
    template: Path | None, environments: Sequence[Path], parameters: dict[str, str]
) -> Bundle:
    from stoker.graph.model.blueprint import Bundle

    return Bundle(**request_fields(template, environments, parameters))


def request_fields(
    template: Path | None, environments: Sequence[Path], parameters: dict[str, str]
) -> dict[str, Any]:
    """Read the files. A missing one is left out, and validation reports it if it is needed."""
    files = _Files()
    names = [files.add_environment(path) for path in environments]
    name, text = (_name_of(template), read_file(template)) if template else ("template", None)
    files.add_named_in(name, text or "")
    return {
        "template": text,
        "template_name": name,
        "files": files.found,
        "environment_files": names,
        "parameters": parameters,
    }


def _parsed(name: str, text: str) -> Any:
    if not _MAY_NAME_A_FILE.search(text):
        return None
    from stoker.hot.diagnostics import Problems
    from stoker.hot.source import Source

    return Source(name, text, Problems()).data


def _name_of(path: Path) -> str:
    return "file://" + os.path.normpath(path.absolute())


def read_file(path: Path) -> str:
    shown = short_name(_name_of(path))
    try:
        with path.open("rb") as file:
            content = file.read(limits.FILE_BYTES + 1)
        if len(content) > limits.FILE_BYTES:
            raise Failed(f"{shown} is larger than {limits.FILE_BYTES // 2**20} MiB")
        return decode(content)
    except OSError as error:
        raise Failed(f"{shown} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Failed(
            f"{shown}:{line}: the byte 0x{error.object[error.start]:02x} is not "
            f"{error.encoding.upper()}: save the file as UTF-8 (encode binary data as base64)"
        ) from None


class _Files:
    def __init__(self) -> None:
        self.found: dict[str, str] = {}
        self._searched: set[str] = set()

    def add_environment(self, path: Path) -> str:
        name = _name_of(path)
        self.found[name] = read_file(path)
        data = _parsed(name, self.found[name])
        data = data if isinstance(data, dict) else {}
        registry = data.get("resource_registry")
        base = registry.get("base_url") if isinstance(registry, dict) else None
        folder = relative_name(name, base.rstrip("/") + "/") if isinstance(base, str) else name
        for reference in _templates_in(registry):
            self._add(folder, reference, is_template=True)
        return name

    def add_named_in(self, name: str, text: str) -> None:
        self._searched.add(name)
        for reference, is_template in _references(_parsed(name, text)):
            self._add(name, reference, is_template)

    def _add(self, base: str, reference: str, is_template: bool) -> None:
        name = relative_name(base, reference)
        path = Path(name.removeprefix("file://"))
        with contextlib.suppress(OSError):  # a name too long to be a file's
            if name not in self.found and name.startswith("file://") and path.is_file():
                self.found[name] = read_file(path)
        if is_template and name in self.found and name not in self._searched:
            self.add_named_in(name, self.found[name])


def _is_template(value: Any) -> bool:
    return isinstance(value, str) and value.endswith(TEMPLATE_ENDINGS)


def _templates_in(data: Any) -> Iterator[str]:
    if _is_template(data):
        yield data
    for part in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from _templates_in(part)


def _references(data: Any) -> Iterator[tuple[str, bool]]:
    """Yield each file that is named, and whether it is a template."""
    for key, value in data.items() if isinstance(data, dict) else ():
        if key == "get_file" and isinstance(value, str):
            yield value, False
        elif key in ("type", "Type", "TemplateURL") and _is_template(value):
            yield value, True
        elif key == "resources" and isinstance(value, list):  # of a ResourceChain
            yield from ((item, True) for item in value if _is_template(item))
        yield from _references(value)
    for item in data if isinstance(data, list) else ():
        yield from _references(item)
