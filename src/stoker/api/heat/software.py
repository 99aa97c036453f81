"""Software configs and deployments."""

from stoker.api.routing import Endpoint

ENDPOINTS: list[Endpoint] = []
