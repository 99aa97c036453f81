"""A real OpenStack, named by an entry of clouds.yaml.

    types -> rest, link (the steps of each action) -> site (one call) -> session (one identity)

openstacksdk gives the settings, the login and each service's endpoint. Bodies are the services'
own JSON, since that is what templates' attributes hold. Nothing waits on a thread: a step that
must wait raises `Busy`, and the action is called again from its start.
"""

from stoker.providers.openstack.cloud import OpenStackCloud

__all__ = ["OpenStackCloud"]
