"""The oslo.config source driver `stoker_etcd`."""

from __future__ import annotations

import logging
import time
from typing import Any

from oslo_config import cfg, sources, types

from stoker.etcd.gateway import Down, EtcdError
from stoker.etcd.reading import Access, Sections, items_of, sections

_log = logging.getLogger(__name__)


class EtcdDriver(sources.ConfigurationSourceDriver):
    """Reads one whole revision when the service starts."""

    def list_options_for_discovery(self) -> list[cfg.Opt]:
        return [
            cfg.ListOpt("endpoints", help="The URLs of etcd's members."),
            cfg.StrOpt("prefix", help="The tree's prefix, and then the service's name."),
            cfg.StrOpt("ca_file", help="The certificate to trust."),
            cfg.StrOpt("cert_file", help="The client's certificate."),
            cfg.StrOpt("key_file", help="Its key."),
            cfg.StrOpt("username", help="A user of etcd."),
            cfg.StrOpt("password", secret=True, help="That user's password."),
            cfg.IntOpt("wait", default=30, min=0, help="Seconds to wait for an etcd that is down."),
        ]

    def open_source_from_opt_group(self, conf: cfg.ConfigOpts, group_name: str) -> _Source:
        conf.register_opts(self.list_options_for_discovery(), group_name)
        given = conf[group_name]
        access = Access(
            given.endpoints,
            *(given.ca_file, given.cert_file, given.key_file, given.username, given.password),
        )
        deadline = time.monotonic() + given.wait
        while True:
            try:
                if not (given.endpoints and given.prefix):
                    raise EtcdError('"endpoints" and "prefix" are needed')
                return _Source(sections(access, given.prefix), given.prefix)
            except EtcdError as error:
                if not isinstance(error, Down) or time.monotonic() >= deadline:
                    # oslo.config logs an Exception and goes on, with defaults for every setting.
                    raise SystemExit(f"[{group_name}] cannot be read: {error}") from None
                _log.warning("[%s] is waiting: %s", group_name, error)
                time.sleep(1)


class _Source(sources.ConfigurationSource):
    def __init__(self, found: Sections, prefix: str) -> None:
        self._sections = {name.lower(): options for name, options in found.items()}
        self._place = cfg.LocationInfo(cfg.Locations.user, f"etcd:{prefix}")

    def get(
        self, group_name: str | None, option_name: str, opt: cfg.Opt
    ) -> tuple[Any, cfg.LocationInfo | None]:
        former = [(e.group or group_name, e.name or option_name) for e in opt.deprecated_opts]
        for group, name in [(group_name, option_name), *former]:
            text = self._sections.get((group or "DEFAULT").lower(), {}).get(name)
            if text is not None:
                return _as_option(text, opt), self._place
        return sources._NoValue, None


def _as_option(text: str, opt: cfg.Opt) -> Any:
    """As it would be read from a file, in which `$name` stands for another option."""
    if opt.multi:
        return [text] if (items := items_of(text)) is None else items
    if isinstance(opt.type, types.List) and (items := items_of(text)) is not None:
        return items
    return text
