"""Stoker::Puppet::Settings."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any, ClassVar

from stoker.plugin import (
    Attribute,
    Context,
    Failure,
    Observed,
    Problem,
    Ready,
    ResourceType,
    Schema,
    prop,
)
from stoker.providers.puppet import compiler
from stoker.providers.puppet.hiera import with_secrets_as_text
from stoker.providers.puppet.options import collect

_CLASS = re.compile(r"(::)?[a-z][a-z0-9_]*(::[a-z][a-z0-9_]*)*")
_RELEASE = {"full": "12", "major": "12"}
_FACTS = {
    "os": {
        "family": "Debian",
        "name": "Debian",
        "architecture": "amd64",
        "release": _RELEASE,
        "distro": {"id": "Debian", "codename": "bookworm", "release": _RELEASE},
        "selinux": {"enabled": False},
    },
    "osfamily": "Debian",
    "operatingsystem": "Debian",
    "kernel": "Linux",
    "operatingsystemrelease": "12",
    "operatingsystemmajrelease": "12",
    "networking": {"fqdn": compiler.NODE, "hostname": "node"},
    "fqdn": compiler.NODE,
    "processors": {"count": 2},
    "path": "/usr/sbin:/usr/bin:/sbin:/bin",
    # OpenStack's modules bring these, and no fact is gathered here.
    "os_service_default": "<SERVICE DEFAULT>",
    "os_package_type": "debian",
    **dict.fromkeys(("os_workers", "os_workers_small", "os_workers_large"), 2),
    "os_workers_keystone": 4,
}


class Settings(ResourceType):
    """The options that Puppet would write, with no file written and no service touched."""

    class Properties(Schema):
        classes: list[str] | None = prop("The classes to include.")
        manifest: str | None = prop("Puppet code, which follows the classes.")
        hieradata: list[dict[str, Any]] = prop("Layers, the most specific first.", default=[])
        facts: dict[str, Any] = prop("Facts, over those of a small Debian 12.", default={})

    attributes: ClassVar = {"settings": Attribute("By service, section and option.", "map")}
    expendable = True

    def check(self, props: Properties) -> Iterator[Problem]:
        if not (props.has("classes") or props.has("manifest")):
            yield Problem("", 'give "classes" or "manifest"')
        for index, name in enumerate(props.classes or ()):
            if not _CLASS.fullmatch(name):
                yield Problem(f"classes.{index}", f'"{name}" is not the name of a class')

    def create(self, ctx: Context, props: Properties) -> Ready:
        return self.update(ctx, props, props)

    def find(self, ctx: Context, props: Properties) -> None:
        return None

    def observe(self, ctx: Context, props: Properties) -> Observed:
        """Compile again if the modules have changed, so that dependents follow the new settings."""
        found = _compiled(ctx, props)
        return Observed({"settings": found["settings"]}, secrets=found["secrets"])

    def update(self, ctx: Context, props: Properties, old: Properties) -> Ready:
        found = ctx.data = _compiled(ctx, props)
        ctx.id = ctx.id or ctx.token
        return Ready({"settings": found["settings"]}, found["secrets"])

    def delete(self, ctx: Context, props: Properties) -> Ready:
        return Ready()


def _compiled(ctx: Context, props: Settings.Properties) -> dict[str, Any]:
    if ctx.stoker.serves_strangers and not os.environ.get(compiler.MODULE_PATH):
        raise Failure(f"Puppet is off, until the operator sets {compiler.MODULE_PATH}")
    # They share the manifest's first line, so that the lines in Puppet's errors are the user's.
    includes = "".join(
        f"include '{name}' " for name in props.classes or () if _CLASS.fullmatch(name)
    )
    layers, facts = with_secrets_as_text(
        props.hieradata, _FACTS | props.facts, props.is_secret, ctx.stoker.secrets()
    )
    inputs = (includes + (props.manifest or ""), layers, facts)
    known_as = compiler.fingerprint(*inputs)
    if ctx.data.get("known_as") == known_as:
        return ctx.data
    settings, secrets = collect(compiler.catalog(known_as, *inputs))
    paths = [["settings", *path] for path in secrets]
    return {"known_as": known_as, "settings": settings, "secrets": paths}
