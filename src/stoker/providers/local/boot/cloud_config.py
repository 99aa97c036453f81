"""The cloud-config keys that the local cloud runs: write_files, bootcmd and runcmd."""

from __future__ import annotations

import base64
import re
import shlex
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

_KEYS = ("write_files", "bootcmd", "runcmd")
_MERGE_KEYS = ("merge_how", "merge_type")
_FILE_KEYS = ("path", "content", "encoding", "permissions", "owner", "append", "defer")
_LARGEST = 16 << 20
"""Bytes in all, after aliases and compression are undone."""


@dataclass(frozen=True)
class File:
    path: str
    content: bytes
    mode: int = 0o644
    owner: str = "root:root"
    append: bool = False


@dataclass
class CloudConfig:
    files: list[File] = field(default_factory=list)
    bootcmd: list[str] = field(default_factory=list)
    runcmd: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _merged: dict[str, list[Any]] = field(default_factory=dict)
    _room: int = _LARGEST

    def add(self, text: bytes, merge: str) -> None:
        """Merge in one document. As in cloud-init, its lists replace earlier ones by default."""
        document = self._parse(text)
        for key in _MERGE_KEYS:
            merge += _merge_words(document.pop(key, None))
        for key, value in document.items():
            if key not in _KEYS:
                self._warn(f'a sandbox ignores the cloud-config key "{str(key)[:60]}"')
            elif not isinstance(value, list | None):
                self._warn(f"{key} in cloud-config is not a list, and is ignored")
            elif "prepend" in merge:
                self._merged[key] = (value or []) + self._merged.get(key, [])
            elif "append" in merge:
                self._merged[key] = self._merged.get(key, []) + (value or [])
            else:
                if self._merged.get(key):
                    self._warn(f"{key} in one cloud-config replaces another's; set merge_how")
                self._merged[key] = value or []

    def finish(self) -> None:
        """Turn what was merged into files and lines of shell."""
        deferred: list[File] = []
        for key, entries in self._merged.items():
            for index, entry in enumerate(entries):
                try:
                    if key == "write_files":
                        file = self._file(entry)
                        (deferred if entry.get("defer") else self.files).append(file)
                    elif entry is not None:
                        lines = self.bootcmd if key == "bootcmd" else self.runcmd
                        lines.append(self._command(entry))
                except _Unusable as why:
                    self._warn(f"{key}.{index} in cloud-config is skipped: {why}")
                if self._room < 0:
                    return
        self.files += deferred

    def _warn(self, text: str) -> None:
        self.warnings.append(text)

    def _spend(self, size: int) -> None:
        self._room -= size + 16
        if self._room < 0:
            raise _Unusable(f"with it the whole is over {_LARGEST >> 20} MB, and so is the rest")

    def _parse(self, text: bytes) -> dict[Any, Any]:
        import yaml

        try:
            document = yaml.safe_load(text)
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            where = f" at its line {mark.line + 1}" if mark else ""
            self._warn(f"a cloud-config is not valid YAML{where}, and is ignored")
            return {}
        if not isinstance(document, dict | None):
            self._warn("a cloud-config is not a map, and is ignored")
            return {}
        return document or {}

    def _command(self, entry: Any) -> str:
        words = entry if isinstance(entry, list) else [entry]
        if isinstance(entry, bool) or any(isinstance(word, dict | list | set) for word in words):
            raise _Unusable("it is neither text nor a list of words; put it in quotes")
        self._spend(sum(len(str(word)) + 1 for word in words))
        return shlex.join(map(str, entry)) if isinstance(entry, list) else str(entry)

    def _file(self, entry: Any) -> File:
        if not isinstance(entry, dict) or not isinstance(entry.get("path"), str):
            raise _Unusable("it has no path")
        for key in (key for key in entry if key not in _FILE_KEYS):
            self._warn(f'a sandbox ignores "{str(key)[:60]}" in write_files')
        owner = entry.get("owner") or "root:root"
        if not isinstance(owner, str | int):
            raise _Unusable("its owner is not text")
        content = _content(entry)
        self._spend(len(content) + len(entry["path"]))
        return File(entry["path"], content, _mode(entry), str(owner), bool(entry.get("append")))


class _Unusable(Exception):
    """Why an entry is skipped."""


def _merge_words(how: Any) -> str:
    """The settings for lists, from either spelling of merge_how."""
    if isinstance(how, str):
        return " ".join(re.findall(r"list\(([^)]*)\)", how))
    return " ".join(
        word
        for merger in (how if isinstance(how, list) else ())
        if isinstance(merger, dict) and merger.get("name") == "list"
        if isinstance(settings := merger.get("settings"), list)
        for word in settings
        if isinstance(word, str)
    )


def _content(entry: Mapping[str, Any]) -> bytes:
    content, encoding = entry.get("content") or "", entry.get("encoding") or "text/plain"
    if not isinstance(content, str | bytes) or not isinstance(encoding, str):
        raise _Unusable("its content or its encoding is not text")
    data = content.encode(errors="replace") if isinstance(content, str) else content
    steps = set(encoding.lower().strip().split("+"))
    if not steps <= {"text/plain", "b64", "base64", "gz", "gzip"}:
        raise _Unusable("its encoding is unknown")
    try:
        if steps & {"b64", "base64"}:
            data = base64.b64decode(data)
        if steps & {"gz", "gzip"}:
            data = zlib.decompressobj(wbits=31).decompress(data, _LARGEST + 1)
    except (ValueError, zlib.error):
        raise _Unusable("its content is not in its encoding") from None
    return data


def _mode(entry: Mapping[str, Any]) -> int:
    mode = entry.get("permissions")
    if mode is None:
        return 0o644
    if isinstance(mode, str) and re.fullmatch(r"(0o)?[0-7]{1,5}", mode):
        mode = int(mode, 8)
    if not isinstance(mode, int) or not 0 <= mode <= 0o7777:
        raise _Unusable("its permissions are not an octal number")
    return mode
