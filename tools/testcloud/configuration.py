"""Write the services' configuration files and keys, and clouds.yaml."""

import base64
import configparser
import json
import secrets
import shutil

from .layout import HOST, LOGINS, REGION, Cloud
from .settings import service_configs


def write_configuration(cloud: Cloud) -> None:
    write_service_files(cloud)
    write_keystone_keys(cloud)
    write_dns_pool(cloud)
    write_heat_policy(cloud)
    write_clouds_yaml(cloud)


def write_service_files(cloud: Cloud) -> None:
    for name, config in service_configs(cloud).items():
        cloud.home(name).mkdir(exist_ok=True)
        parser = configparser.RawConfigParser(default_section="unused")
        parser.read_dict(
            {s: {k: str(v) for k, v in values.items()} for s, values in config.items()}
        )
        with cloud.conf(name).open("w") as file:
            parser.write(file)
    for name in ("nova", "designate"):  # these look for it beside their own file
        shutil.copy(cloud.venv / "etc" / name / "api-paste.ini", cloud.home(name))


def write_keystone_keys(cloud: Cloud) -> None:
    for name in ("token-keys", "credential-keys"):
        keys = cloud.home("keystone") / name
        if not keys.exists():
            keys.mkdir(mode=0o700)
            for index in "01":
                (keys / index).write_bytes(base64.urlsafe_b64encode(secrets.token_bytes(32)))


def write_dns_pool(cloud: Cloud) -> None:
    # JSON is YAML, and needs nothing outside the standard library.
    dns = {"host": HOST, "port": cloud.dns_port}
    pool = {
        "name": "default",
        "ns_records": [{"hostname": "ns1.testcloud.test.", "priority": 1}],
        "nameservers": [dns],
        "targets": [{"type": "fake", "masters": [dns], "options": dns}],
    }
    (cloud.home("designate") / "pools.yaml").write_text(json.dumps([pool]))


def write_heat_policy(cloud: Cloud) -> None:
    # The default rule compares projects, but the CloudFormation API gives it none to compare,
    # so no server could poll. The engine still lets a server read only its own resource.
    policy = {"cloudformation:DescribeStackResource": "role:heat_stack_user"}
    (cloud.home("heat") / "policy.yaml").write_text(json.dumps(policy))


def write_clouds_yaml(cloud: Cloud) -> None:
    clouds = {
        user: {
            "auth": {
                "auth_url": cloud.url("keystone"),
                "username": user,
                "password": cloud.password,
                "project_name": project,
                "user_domain_id": "default",
                "project_domain_id": "default",
            },
            "region_name": REGION,
        }
        for user, project in LOGINS.items()
    }
    cloud.clouds_yaml.touch(mode=0o600)
    cloud.clouds_yaml.write_text(json.dumps({"clouds": clouds}, indent=2) + "\n")
