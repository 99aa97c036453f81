"""Octavia's back end."""

import logging
import time
from typing import Any

from octavia.api.drivers.noop_driver import driver
from octavia_lib.api.drivers import exceptions


class NullProviderDriver(driver.NoopProviderDriver):
    def create_vip_port(self, *args: Any, **kwargs: Any) -> None:
        raise exceptions.NotImplementedError()  # so Octavia makes a real Neutron port


def settle_load_balancers() -> None:
    """Report pending changes as done, which Octavia's no-op provider never does."""
    from octavia.api.drivers.driver_agent.driver_updater import DriverUpdater
    from octavia.db import api, models

    def outcome(lb: Any) -> dict[str, list[dict[str, str]]]:
        report: dict[str, list[dict[str, str]]] = {}

        def visit(kind: str, item: Any, parent_gone: bool) -> bool:
            gone: bool = parent_gone or item.provisioning_status == "PENDING_DELETE"
            if gone or item.provisioning_status.startswith("PENDING_"):
                report.setdefault(kind, []).append(
                    {
                        "id": item.id,
                        "provisioning_status": "DELETED" if gone else "ACTIVE",
                        "operating_status": "ONLINE" if item.enabled else "OFFLINE",
                    }
                )
            return gone

        lb_gone = visit("loadbalancers", lb, False)
        for pool in lb.pools:
            pool_gone = visit("pools", pool, lb_gone)
            for member in pool.members:
                visit("members", member, pool_gone)
            if pool.health_monitor:
                visit("healthmonitors", pool.health_monitor, pool_gone)
        for listener in lb.listeners:
            listener_gone = visit("listeners", listener, lb_gone)
            for policy in listener.l7policies:
                policy_gone = visit("l7policies", policy, listener_gone)
                for rule in policy.l7rules:
                    visit("l7rules", rule, policy_gone)
        return report

    log = logging.getLogger("testcloud")
    is_pending = models.LoadBalancer.provisioning_status.startswith("PENDING_")
    while True:
        try:
            with api.session().begin() as session:
                reports = [
                    outcome(lb) for lb in session.query(models.LoadBalancer).filter(is_pending)
                ]
            # Stay pending for a while, so that clients meet the 409 of a busy balancer.
            time.sleep(0.4)
            for report in reports:
                result = DriverUpdater().update_loadbalancer_status(report)
                if result["status_code"] != 200:
                    log.error("status update failed: %s", result)
        except Exception:
            log.exception("could not settle load balancers")
            time.sleep(1)
