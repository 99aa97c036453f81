"""What monitors say of servers: which still serve, and which `unhealthy: replace` calls broken."""

from __future__ import annotations

from stoker.engine.actions.runner import Actions
from stoker.engine.apply.links import ends_of
from stoker.engine.apply.monitors import Monitors, host_of
from stoker.engine.runtime import clock
from stoker.instance import Instance
from stoker.plugin import RelationshipType
from stoker.plugin.schema import build
from stoker.status import CHECK, CREATE, Method


class FailingMembers:
    def __init__(self, actions: Actions) -> None:
        self.actions, self.state = actions, actions.state
        self._passed_at: dict[str, float] = {}
        self._passes: dict[str, bool] = {}
        self._failing: dict[Instance, list[Instance]] | None = None
        self._monitors: Monitors | None = None

    def forget(self) -> None:
        """Call this when a link may have begun or ceased to fail."""
        self._failing = self._monitors = None

    def heard(self, link: Instance, healthy: bool | None) -> None:
        if healthy:
            self._passed_at[link.id] = clock.now()
        if healthy is not None or link.id in self._passes:
            self._passes[link.id] = bool(healthy)

    def serves(self, server: Instance) -> bool:
        """Whether a monitor passed it at the last poll, whatever its own state."""
        self._monitors = self._monitors or Monitors(self.actions.context)
        return any(
            self._passes.get(link.id) and link.current and not link.observed.drift
            for link in self._monitors.on(server)
            if link.id in self.state.instances
        )

    def failing(self, server: Instance) -> list[Instance]:
        if self._failing is None:
            self._failing = {}
            for link in self.state.unconverged():
                for source in self.sources(link) if _fails(link) else ():
                    self._failing.setdefault(source, []).append(link)
        return [link for link in self._failing.get(server, ()) if link.id in self.state.instances]

    def verdict(self, server: Instance) -> str | None:
        """Why it counts as broken, if it does."""
        for link in self.failing(server):
            if clock.now() >= self._started_by(server, link):
                return link.observed.degraded.partition("\n")[0] or "it fails its monitor"
        return None

    def sources(self, link: Instance) -> list[Instance]:
        """The servers behind a link, if it says that they are replaced when it fails."""
        context = self.actions.context
        kind = context.installed_kind_of(link)
        if not isinstance(kind, RelationshipType):
            return []
        if not kind.replaces_unhealthy(build(kind.Properties, link.applied.properties)):
            return []
        source = link.applied.properties.get("source")
        ends = [self.state.instances[each] for each in ends_of(context, [source])]
        return [host_of(context, end) or end for end in ends if end.inner_id is None]

    def _started_by(self, server: Instance, link: Instance) -> float:
        """A server that has been acted on since the link last passed gets time to start."""
        seen, interval = link.observed, link.spec.convergence.interval
        passed_at = max(self._passed_at.get(link.id, 0), seen.failing_at - interval)
        if seen.failing_at and (server.action in (CREATE, CHECK) or server.updated_at < passed_at):
            return 0
        if not (seen.failing_at and server.observed.mended):
            return server.updated_at + self.actions.timeout
        first_start = link.updated_at - link.created_at if link.action == CREATE else 0
        return server.updated_at + 2 * first_start


def _fails(link: Instance) -> bool:
    """A link that has never passed its monitor fails once a try to make it has timed out."""
    if link.execution.method == Method.CREATE:
        return bool(link.blocked.failures and link.physical_id and not link.execution.retries)
    return bool(link.current and link.observed.failing_at and not link.observed.error)
