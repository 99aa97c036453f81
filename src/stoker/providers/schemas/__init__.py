"""The types of OpenStack's services, as far as they are the same on every cloud.

Each class has Heat's properties and attributes, answers the pure questions, and has no actions.
A cloud subclasses it. `stoker validate` loads these modules, so they import nothing slow.
"""

_WITHOUT_A_CLOUD = {
    ("Aodh", "alarms"): "EventAlarm GnocchiAggregationByMetricsAlarm GnocchiResourcesAlarm "
    "GnocchiAggregationByResourcesAlarm LBMemberHealthAlarm Alarm",
    ("Designate", "zones"): "Zone RecordSet",
    ("Keystone", "identity"): "Project User Group Role UserRoleAssignment GroupRoleAssignment",
    ("Neutron", "networking"): "Trunk",
}

TYPES = {
    f"OS::{service}::{name}": f"{__name__}.{module}:{name}"
    for (service, module), names in _WITHOUT_A_CLOUD.items()
    for name in names.split()
} | {"OS::Neutron::LoadBalancer": f"{__name__}.membership:MemberList"}
"""Those that can be checked, and that the local cloud cannot make. The last needs no cloud."""
