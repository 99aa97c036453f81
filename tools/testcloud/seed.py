"""The accounts, catalog and resources that a new test cloud starts with."""

import json
from typing import Any

from .layout import (
    REGION,
    SECOND_REGION,
    SERVICES,
    STACK_DOMAIN,
    STACK_DOMAIN_ADMIN,
    Cloud,
)

FLAVORS = (
    {"id": "1", "name": "m1.tiny", "vcpus": 1, "ram": 512, "disk": 1},
    {"id": "2", "name": "m1.small", "vcpus": 1, "ram": 1024, "disk": 2},
    {"id": "3", "name": "m1.medium", "vcpus": 2, "ram": 2048, "disk": 4},
)
IMAGES = ("tiny", "tiny2")


def connect(cloud: Cloud, user: str, region: str = REGION) -> Any:
    import openstack

    settings = json.loads(cloud.clouds_yaml.read_text())["clouds"][user] | {"region_name": region}
    return openstack.connect(load_yaml_config=False, load_envvars=False, **settings)


def seed_identity(cloud: Cloud) -> None:
    identity = connect(cloud, "admin").identity
    seed_accounts(cloud, identity)
    seed_stack_domain(cloud, identity)
    seed_catalog(cloud, identity)


def seed_accounts(cloud: Cloud, identity: Any) -> None:
    projects = {
        name: identity.create_project(name=name, domain_id="default")
        for name in ("service", "demo")
    }
    for name, project, roles in (
        ("service", "service", ("admin", "service")),
        ("demo", "demo", ("member",)),
        ("stoker", "service", ("member",)),
    ):
        user = identity.create_user(name=name, password=cloud.password, domain_id="default")
        for role in roles:
            identity.assign_project_role_to_user(projects[project], user, identity.find_role(role))


def seed_stack_domain(cloud: Cloud, identity: Any) -> None:
    domain = identity.create_domain(name=STACK_DOMAIN)
    user = identity.create_user(
        name=STACK_DOMAIN_ADMIN, password=cloud.password, domain_id=domain.id
    )
    identity.assign_domain_role_to_user(domain, user, identity.find_role("admin"))
    identity.create_role(name="heat_stack_user")


def seed_catalog(cloud: Cloud, identity: Any) -> None:
    identity.create_region(id=SECOND_REGION)
    entries = [
        *((name, s.catalog_type, cloud.url(name), s.region) for name, s in SERVICES.items()),
        ("keystone", "identity", cloud.url("keystone"), SECOND_REGION),
        ("heat-cfn", "cloudformation", cloud.cfn_url, REGION),
    ]
    services = {each.type: each for each in identity.services()}
    for name, kind, url, region in entries:
        if (name, region) == ("keystone", REGION):
            continue  # its bootstrap lists it
        if kind not in services:
            services[kind] = identity.create_service(name=name, type=kind)
        for interface in ("public", "internal", "admin"):
            identity.create_endpoint(
                service_id=services[kind].id, interface=interface, url=url, region_id=region
            )


def seed_resources(cloud: Cloud) -> None:
    admin, demo = connect(cloud, "admin"), connect(cloud, "demo")
    for flavor in FLAVORS:
        admin.compute.create_flavor(**flavor)
    for name in IMAGES:
        admin.image.create_image(
            name=name,
            data=bytes(4096),
            disk_format="raw",
            container_format="bare",
            visibility="public",
        )
    seed_networks(admin, demo)
    # Neutron loads its policy at the first request, and may refuse another that comes meanwhile.
    connect(cloud, "demo", SECOND_REGION).network.create_network(name="private")
    seed_instance_type(cloud, admin)


def seed_networks(admin: Any, demo: Any) -> None:
    public = admin.network.create_network(name="public", is_router_external=True)
    admin.network.create_subnet(
        name="public-subnet",
        network_id=public.id,
        ip_version=4,
        cidr="203.0.113.0/24",
        is_dhcp_enabled=False,
    )
    private = demo.network.create_network(name="private")
    subnet = demo.network.create_subnet(
        name="private-subnet", network_id=private.id, ip_version=4, cidr="10.0.0.0/24"
    )
    router = demo.network.create_router(
        name="router", external_gateway_info={"network_id": public.id}
    )
    demo.network.add_interface_to_router(router, subnet=subnet.id)


def seed_instance_type(cloud: Cloud, admin: Any) -> None:
    """Ceilometer would make this Gnocchi resource type, which scaling alarms query."""
    server_group = {"type": "string", "required": False, "min_length": 0, "max_length": 255}
    admin.session.post(
        f"{cloud.url('gnocchi')}/v1/resource_type",
        json={"name": "instance", "attributes": {"server_group": server_group}},
    )
