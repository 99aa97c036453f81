"""The regions that Keystone's catalog lists, and the settings that reach each."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

_OF_ONE_REGION = ("endpoint_override", "_endpoint", "_region_name")
"""How those keys of clouds.yaml end that send one service to a place of its own."""
_RANKS = {"compute": 0, "network": 1}


class Catalog:
    def __init__(self, settings: Mapping[str, Any], services: Iterable[Mapping[str, Any]]) -> None:
        """`settings` is the entry of clouds.yaml."""
        self._settings = settings
        self._endpoints = [
            (service["type"], endpoint.get("region_id") or endpoint.get("region") or "")
            for service in sorted(services, key=lambda each: _RANKS.get(each["type"], len(_RANKS)))
            for endpoint in service.get("endpoints", ())
        ]
        self.regions = {region for _, region in self._endpoints}
        first = next((region for _, region in self._endpoints), "")
        self.configured: str = settings.get("region_name") or first
        self.is_overridden = any(key.endswith(_OF_ONE_REGION) for key in settings)

    def settings_for(self, region: str) -> dict[str, Any]:
        if region != self.configured:  # the addresses in clouds.yaml are another region's
            kept = {k: v for k, v in self._settings.items() if not k.endswith(_OF_ONE_REGION)}
            return kept | {"region_name": region}
        # With no region, the SDK takes each service's first endpoint, which a new region can be.
        own = (service.replace("-", "_") for service, name in self._endpoints if name == region)
        return {f"{service}_region_name": region for service in own} | dict(self._settings)
