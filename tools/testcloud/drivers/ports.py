"""Neutron's back end."""

from typing import Any

from neutron.services.trunk.drivers import base as trunk
from neutron_lib.plugins.ml2 import api
from neutron_lib.services.qos import base as qos
from neutron_lib.services.qos.constants import VALID_RULE_TYPES

from ..layout import NODE


class NullTrunkDriver(trunk.DriverBase):
    is_loaded = True


class NullQosDriver(qos.DriverBase):
    def is_rule_supported(self, rule: Any) -> bool:
        return True


class NullMechanismDriver(api.MechanismDriver):
    """Binds every port. Nova cannot boot on a port that stays unbound."""

    connectivity = "l2"

    def initialize(self) -> None:
        # Both register themselves with their plugin.
        self.trunk = NullTrunkDriver(NODE, ["ovs"], ["vlan"], can_trunk_bound_port=True)
        self.qos = NullQosDriver(NODE, ["ovs"], ["normal"], {rule: {} for rule in VALID_RULE_TYPES})

    def bind_port(self, context: Any) -> None:
        segment = context.segments_to_bind[0]
        context.set_binding(segment["id"], "ovs", {"port_filter": True}, status="ACTIVE")
