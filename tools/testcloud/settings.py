"""What each service's configuration file says."""

import base64

from . import swift
from .layout import (
    HOST,
    NODE,
    REGION,
    SECOND_REGION,
    SERVICES,
    STACK_DOMAIN,
    STACK_DOMAIN_ADMIN,
    Cloud,
)

Config = dict[str, dict[str, object]]

PAGE_SIZE = 20  # small, so that clients meet paging
NEUTRON_QUOTAS = (
    "network",
    "subnet",
    "port",
    "router",
    "floatingip",
    "security_group",
    "security_group_rule",
)


def service_configs(cloud: Cloud) -> dict[str, Config]:
    """Each service's settings, on top of what all of them share."""
    login: dict[str, object] = {
        "auth_type": "password",
        "auth_url": cloud.url("keystone"),
        "username": "service",
        "password": cloud.password,
        "project_name": "service",
        "user_domain_name": "Default",
        "project_domain_name": "Default",
        "region_name": REGION,
    }
    service_user = {**login, "send_service_user_token": True}
    keystone, glance, nova = (cloud.home(name) for name in ("keystone", "glance", "nova"))
    own: dict[str, Config] = {
        "keystone": {
            "cache": {"enabled": True, "backend": "oslo_cache.dict"},
            "identity": {"password_hash_rounds": 4},
            "token": {"expiration": 4 * 3600},
            "fernet_tokens": {"key_repository": keystone / "token-keys"},
            "fernet_receipts": {"key_repository": keystone / "token-keys"},
            "credential": {"key_repository": keystone / "credential-keys"},
        },
        "glance": {
            "DEFAULT": {
                "enabled_backends": "file:file",
                "enabled_import_methods": "[glance-direct,web-download]",
            },
            "paste_deploy": {
                "flavor": "keystone",
                "config_file": cloud.venv / "etc/glance/glance-api-paste.ini",
            },
            "import_filtering_opts": {"allowed_hosts": f"[{HOST}]", "allowed_ports": "[]"},
            "glance_store": {"default_backend": "file"},
            "file": {"filesystem_store_datadir": glance / "images"},
            "os_glance_staging_store": {"filesystem_store_datadir": glance / "staging"},
            "os_glance_tasks_store": {"filesystem_store_datadir": glance / "tasks"},
        },
        "placement": {"placement_database": {"connection": cloud.database("placement")}},
        "neutron": {
            "DEFAULT": {
                "core_plugin": "ml2",
                "service_plugins": "router,qos,segments,trunk,port_forwarding",
                "api_paste_config": cloud.venv / "etc/neutron/api-paste.ini",
                "dhcp_agent_notification": False,
                "router_auto_schedule": False,
                "rpc_workers": 0,
                "dns_domain": "testcloud.test.",
                "my_ipv6": "::1",
                "pagination_max_limit": PAGE_SIZE,
            },
            "ml2": {
                "type_drivers": "flat,vlan,vxlan",
                "project_network_types": "vxlan",
                "mechanism_drivers": "testcloud",
                "extension_drivers": "port_security,qos,dns_domain_ports",
            },
            "ml2_type_vlan": {"network_vlan_ranges": "physnet1"},
            "ml2_type_vxlan": {"vni_ranges": "1:2000"},
            "quotas": {f"quota_{kind}": -1 for kind in NEUTRON_QUOTAS},
            "nova": login,
            "placement": login,
        },
        "nova": {
            "DEFAULT": {
                "compute_driver": "testcloud.Driver",
                "instances_path": nova,
                "allow_resize_to_same_host": True,
                # The fake driver forgets its guests when restarted.
                "sync_power_state_interval": -1,
                "block_device_allocate_retries_interval": 1,
            },
            "api": {"max_limit": PAGE_SIZE},
            "api_database": {"connection": cloud.database("nova_api")},
            "quota": {"instances": -1, "cores": -1, "ram": -1},
            "vnc": {"enabled": False},
            "placement": login,
            "neutron": login,
            "cinder": login,
            "service_user": service_user,
        },
        "cinder": {
            "DEFAULT": {
                "api_paste_config": cloud.venv / "etc/cinder/api-paste.ini",
                "resource_query_filters_file": cloud.venv / "etc/cinder/resource_filters.json",
                "enabled_backends": "null",
                "scheduler_driver_init_wait_time": 1,
                "glance_api_servers": cloud.url("glance"),
                "osapi_max_limit": PAGE_SIZE,
                "quota_volumes": -1,
                "quota_snapshots": -1,
                "quota_gigabytes": -1,
                "quota_backups": -1,
                "quota_backup_gigabytes": -1,
                "backup_driver": "testcloud.drivers.backups.MetadataBackupDriver",
            },
            "null": {"volume_driver": "testcloud.drivers.volumes.NullVolumeDriver"},
            "nova": login,
            "service_user": service_user,
        },
        "octavia": {
            "api_settings": {
                "enabled_provider_drivers": "testcloud:Does nothing",
                "default_provider_driver": "testcloud",
            },
            "controller_worker": {
                "network_driver": "allowed_address_pairs_driver",
                "compute_driver": "compute_noop_driver",
                "amphora_driver": "amphora_noop_driver",
            },
            "certificates": {"cert_manager": "barbican_cert_manager", "region_name": REGION},
            "service_auth": login,
            "neutron": login,
        },
        "designate": {
            "DEFAULT": {"quota_zones": 1000},
            "storage:sqlalchemy": {"connection": cloud.database("designate")},
            "service:api": {"api_base_uri": cloud.url("designate")},
            "service:mdns": {"listen": f"{HOST}:{cloud.dns_port}"},
            # The pool's only name server is Designate's own mdns, which answers
            # for a zone until it is deleted: do not wait for it to agree.
            "service:worker": {
                "poll_delay": 0,
                "poll_retry_interval": 1,
                "threshold_percentage": 0,
            },
            "service:producer": {"enabled_tasks": "increment_serial,delayed_notify"},
            "producer_task:increment_serial": {"interval": 1},
            "producer_task:delayed_notify": {"interval": 1},
        },
        "gnocchi": {
            "DEFAULT": {"coordination_url": f"file://{cloud.home('gnocchi') / 'locks'}"},
            "api": {"auth_mode": "keystone"},
            "indexer": {"url": cloud.database("gnocchi")},
            "storage": {"driver": "file", "file_basepath": cloud.home("gnocchi") / "measures"},
        },
        "aodh": {
            "api": {"user_alarm_quota": -1, "project_alarm_quota": -1},
            "service_credentials": login,
        },
        "heat": heat_config(cloud, login),
        "barbican": {
            "DEFAULT": {"host_href": cloud.url("barbican"), "max_limit_paging": PAGE_SIZE},
            "simple_crypto_plugin": {
                "kek": base64.urlsafe_b64encode(cloud.password.encode()).decode()
            },
        },
    }
    own["neutron2"], own["heat2"] = own["neutron"], heat_config(cloud, login)
    own["heat2"]["DEFAULT"]["region_name_for_services"] = SECOND_REGION
    configs = {}
    for name, sections in own.items():
        config: Config = {
            "DEFAULT": {
                "host": NODE,
                "my_ip": HOST,
                "state_path": cloud.home(name),
                "transport_url": "fake://",
                "use_stderr": True,
                "service_down_time": 10**8,  # never drop a back end for a late heartbeat
            },
            "database": {"connection": cloud.database(name)},
            "oslo_concurrency": {"lock_path": cloud.home(name) / "locks"},
            "oslo_messaging_notifications": {"driver": "noop"},
            "keystone_authtoken": {
                **login,
                "www_authenticate_uri": cloud.url("keystone"),
                "service_type": SERVICES[name].catalog_type,
            },
        }
        for section, values in sections.items():
            config.setdefault(section, {}).update(values)
        configs[name] = config
    return configs | {"swift": swift.config(cloud, login)}


def heat_config(cloud: Cloud, login: dict[str, object]) -> Config:
    return {
        "DEFAULT": {
            "region_name_for_services": REGION,
            "stack_user_domain_name": STACK_DOMAIN,
            "stack_domain_admin": STACK_DOMAIN_ADMIN,
            "stack_domain_admin_password": cloud.password,
            "auth_encryption_key": cloud.password,  # has to be 32 characters long
            "enable_stack_adopt": True,
            "hidden_stack_tags": "hidden",
            "max_nova_api_microversion": "2.91",  # the last in which Nova makes key pairs
            "enable_stack_abandon": True,
            "max_resources_per_stack": -1,
            "max_stacks_per_tenant": -1,
            "max_software_configs_per_tenant": -1,
            "max_software_deployments_per_tenant": -1,
            "max_template_size": 16 << 20,
            "max_json_body_size": 32 << 20,
            "plugin_dirs": cloud.home("heat") / "plugins",
            "environment_dir": cloud.venv / "etc/heat/environment.d",
            "template_dir": cloud.venv / "etc/heat/templates",
            # Each nested stack in progress holds a thread of this pool.
            "executor_thread_pool_size": 256,
            "rpc_response_timeout": 600,
        },
        "oslo_policy": {"policy_file": cloud.home("heat") / "policy.yaml"},
        "database": {"max_pool_size": 32, "max_overflow": 400},
        "paste_deploy": {"api_paste_config": cloud.venv / "etc/heat/api-paste.ini"},
        # A trust sets the scope, so the trustee may not name a project.
        "trustee": {key: value for key, value in login.items() if not key.startswith("project_")},
        "clients_keystone": {"auth_uri": cloud.url("keystone")},
        # Heat adds /v3 to this address itself.
        "ec2authtoken": {**login, "endpoint_override": cloud.url("keystone").removesuffix("/v3")},
    }
