"""The types of OpenStack's services, as far as they are the same on every cloud.

Each class has Heat's properties and attributes, answers the pure questions, and has no actions.
A cloud subclasses it. `stoker validate` loads these modules, so they import nothing slow.
"""

_WITHOUT_A_CLOUD = {
    ("Aodh", "alarms"): "EventAlarm GnocchiAggregationByMetricsAlarm GnocchiResourcesAlarm "
    "GnocchiAggregationByResourcesAlarm LBMemberHealthAlarm CompositeAlarm PrometheusAlarm Alarm",
    ("Barbican", "secrets"): "Secret Order GenericContainer CertificateContainer RSAContainer",
    ("Cinder", "volumes"): "EncryptedVolumeType",
    ("Designate", "zones"): "Zone RecordSet",
    ("Glance", "images"): "WebImage",
    ("Heat", "swift"): "SwiftSignal SwiftSignalHandle",
    ("Keystone", "identity"): "Project User Group Role UserRoleAssignment GroupRoleAssignment "
    "Domain Region Service Endpoint",
    ("Neutron", "floating_ip"): "FloatingIPPortForward",
    ("Neutron", "networking"): "Trunk AddressScope RBACPolicy ExtraRouteSet",
    ("Neutron", "qos"): "QoSPolicy QoSBandwidthLimitRule QoSDscpMarkingRule "
    "QoSMinimumBandwidthRule QoSMinimumPacketRateRule",
    ("Neutron::LBaaS", "l7"): "L7Policy L7Rule",
    ("Nova", "compute"): "HostAggregate",
    ("Octavia", "l7"): "L7Policy L7Rule",
    ("Swift", "swift"): "Container",
}

TYPES = {
    f"OS::{service}::{name}": f"{__name__}.{module}:{name}"
    for (service, module), names in _WITHOUT_A_CLOUD.items()
    for name in names.split()
} | {
    **{
        f"OS::{service}::Quota": f"{__name__}.quotas:{service}Quota"
        for service in ("Cinder", "Neutron", "Nova", "Octavia")
    },
    "OS::Neutron::LoadBalancer": f"{__name__}.membership:MemberList",
}
"""Those that can be checked, and that the local cloud cannot make. The last needs no cloud."""
