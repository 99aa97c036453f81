"""Reading a cloud's entry in clouds.yaml."""

from __future__ import annotations

import os
from pathlib import Path

import yaml
from keystoneauth1 import exceptions as auth_errors
from openstack import exceptions
from openstack.config import loader
from openstack.config.cloud_region import CloudRegion

from stoker.plugin import Failure


def read(cloud: str) -> CloudRegion:
    """Environment variables choose the files, and set nothing else."""
    files = [*_named_by("OS_CLIENT_CONFIG_FILE"), *loader.CONFIG_FILES]
    secure = [*_named_by("OS_CLIENT_SECURE_FILE"), *loader.SECURE_FILES]
    try:
        for paths in (files, secure):  # the SDK would pass over a broken one, to the next
            if first := next((path for path in map(Path, paths) if os.access(path, os.R_OK)), None):
                with first.open("rb") as file:
                    yaml.safe_load(file)
        config = loader.OpenStackConfig(files, secure_files=secure, load_envvars=False)
        if cloud not in (names := config.get_cloud_names()) or not config.config_filename:
            where = config.config_filename or "~/.config/openstack/clouds.yaml, which is missing"
            choices = ", ".join(["local", *(names if config.config_filename else ())])
            raise Failure(f'there is no cloud "{cloud}" in {where}: choose from {choices}')
        return config.get_one(cloud)
    except yaml.MarkedYAMLError as error:  # its own text would quote a password
        mark = error.problem_mark
        at = f"{mark.name}:{mark.line + 1}" if mark else "clouds.yaml"
        raise Failure(f"{at} is not valid YAML") from None
    except (
        exceptions.SDKException,
        auth_errors.ClientException,
        yaml.YAMLError,
        OSError,
        ValueError,
        TypeError,
        AttributeError,
    ) as error:
        raise Failure(f'the cloud "{cloud}" in clouds.yaml cannot be used: {error}') from None


def _named_by(variable: str) -> list[str]:
    return [os.environ[variable]] if os.environ.get(variable) else []
