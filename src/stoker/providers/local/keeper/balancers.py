"""Keeping each load balancer's HAProxy in line with its records.

Members change through the runtime API. Anything else starts a new process, while the old one
finishes its requests. The keeper holds the listening sockets, so no connection is refused between.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import socket
import threading
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from stoker.providers.local import messages
from stoker.providers.local.keeper import haproxy_checks, haproxy_config, relay
from stoker.providers.local.keeper.fabric import Fabric
from stoker.providers.local.keeper.haproxy import HAProxy
from stoker.providers.local.keeper.haproxy_checks import serves
from stoker.providers.local.keeper.haproxy_config import Layout, Server
from stoker.providers.local.keeper.identity import Identity
from stoker.providers.local.keeper.kernel import MachineError, NetworkNamespace
from stoker.providers.local.keeper.socket_tables import connections_at, connections_to
from stoker.providers.local.model.balancing import listeners_of
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.records import Balancer, L7Policy, Listener, Pool


def _in_memory(files: contextlib.ExitStack, text: str) -> int:
    """The descriptor of a file that has no name, so that a key is on no path."""
    file = files.enter_context(os.fdopen(os.memfd_create("certificate"), "w"))
    file.write(text)
    file.flush()
    return file.fileno()


class _Running:
    """One load balancer. What is done to it by hand stays, so that it is seen as drift."""

    def __init__(self, identity: Identity, network: NetworkNamespace, admin: Path) -> None:
        self._identity, self._network, self._admin = identity, network, admin
        self._process, self._retired = HAProxy(admin), list[HAProxy]()
        self._layout: Layout | None = None
        self._sockets: dict[int, socket.socket] = {}
        self._applied: dict[str, Server] = {}
        self._leaving: set[str] = set()
        self._unchecked: set[str] = set()
        self._last_seen: dict[str, haproxy_checks.Row] = {}

    def apply(self, layout: Layout, desired: Mapping[str, Server]) -> None:
        kept = desired.keys() & self._applied.keys()
        altered = any(desired[key].options != self._applied[key].options for key in kept)
        if layout != self._layout or altered or not self._process.running:
            self._reload(layout, desired)
        for key in self._applied.keys() - desired.keys():
            self._leaving.add(self._applied.pop(key).name)
        changed = [key for key, server in desired.items() if server != self._applied.get(key)]
        rows = self._process.servers() if changed else {}
        for key in changed:
            self._put(key, desired[key], rows.get(key))
        self._finish_member_changes()

    def forget(self, member_id: str) -> None:
        """Have a member set again, whatever it is thought to be."""
        self._applied.pop(member_id, None)

    def end_if_hung(self) -> None:
        """End a process that does not answer, so that `apply` starts another."""
        try:
            self._process.servers()
        except OSError:
            self._process.kill()

    def status(self, member_id: str) -> dict[str, Any] | None:
        rows, server = self._process.servers(), self._applied.get(member_id)
        self._last_seen = {
            key: haproxy_checks.with_details(each, self._last_seen.get(key))
            for key, each in rows.items()
        }
        if (row := rows.pop(member_id, None)) is None:
            return None
        others = [key for key, other in rows.items() if other["pxname"] == row["pxname"]]
        relieved = any(serves(rows[key]) and rows[key]["weight"] != "0" for key in others)
        starting = any(key in self._unchecked and rows[key]["weight"] != "0" for key in others)
        self._retired = [each for each in self._retired if each.running]
        busy = int(row["scur"]) + int(row["qcur"] or 0)
        if self._retired and server:  # a retired HAProxy takes no query, so ask the kernel
            busy += self._network.call(lambda: connections_to(server.address, server.port))
        return {
            "state": row["status"],
            "weight": int(row["weight"]),
            "busy": busy,
            **haproxy_checks.report(self._last_seen[member_id]),
            "awaits_relief": serves(row) and starting and not relieved,
        }

    def connections(self, pool_id: str, listeners: Collection[Listener]) -> int:
        """The clients of its listeners, as Octavia counts.

        A listener with L7 policies may serve other pools too. It is not among `listeners`, and
        the requests that it has open at this pool are counted instead.
        """
        rows = self._process.statistics()
        own = {row["svname"]: row for row in rows if row["pxname"] == pool_id}
        if (backend := own.pop("BACKEND", None)) is None or self._layout is None:
            raise MachineError("HAProxy does not have the pool")
        if own and not any(map(serves, own.values())):  # its clients are turned away at once
            raise MachineError("no member of the pool passes its monitor")
        ids, ports = {each.id for each in listeners}, {each.port for each in listeners}
        clients = sum(int(row["scur"]) for row in rows if row["pxname"] in ids)
        if any(each.running for each in self._retired):  # those take no query, so ask the kernel
            clients = self._network.call(
                functools.partial(connections_at, self._layout.address, ports)
            )
        return max(clients, int(backend["scur"]))

    def stop(self) -> None:
        for process in (self._process, *self._retired):
            process.kill()
        for listener in self._sockets.values():
            listener.close()
        self._admin.unlink(missing_ok=True)

    def _reload(self, layout: Layout, desired: Mapping[str, Server]) -> None:
        """Members that were not serving start switched off, and are then let in like new ones."""
        old, new = self._process, HAProxy(self._admin)
        rows = old.servers() if old.running else None
        down = {k for k in desired if rows is not None and not serves(rows.get(k))}
        written = {
            key: dataclasses.replace(server, enabled=False) if key in down else server
            for key, server in desired.items()
        }
        for port in layout.frontends.keys() - self._sockets.keys():
            self._sockets[port] = self._network.call(
                functools.partial(relay.listen, layout.address, port)
            )
        numbers = {port: self._sockets[port].fileno() for port in layout.frontends}
        with contextlib.ExitStack() as files:
            pems = {p: [_in_memory(files, e) for e in v] for p, v in layout.certificates.items()}
            config = functools.partial(haproxy_config.text, layout, written.values(), numbers, pems)
            passed = [*numbers.values(), *(number for each in pems.values() for number in each)]
            new.start(self._identity, self._network, config, passed)
        old.retire()
        self._retired = [each for each in (*self._retired, old) if each.running]
        self._process, self._layout, self._applied, self._leaving = new, layout, written, set()
        for port in self._sockets.keys() - layout.frontends.keys():
            self._sockets.pop(port).close()

    def _put(self, key: str, server: Server, row: Mapping[str, str] | None) -> None:
        ask, name = self._process.ask, server.name
        if row is None:
            answer = ask(f"add server {name} {server.words}")
            if "registered" not in answer:
                raise MachineError(f"HAProxy did not take the member: {answer[:300]}")
            if server.sticky:
                ask(f"enable dynamic-cookie backend {name.partition('/')[0]}")
        if not server.enabled:
            ask(f"set server {name} state maint")
        elif row is None or row["status"].startswith("MAINT"):
            # It would count as up as soon as it is ready, so it has no weight until it is down.
            admit = (f"set server {name} weight 0", f"set server {name} state ready")
            if server.checked:
                ask(*admit, f"enable health {name}", f"set server {name} health down")
                self._unchecked.add(key)
            else:
                ask(*admit)
        else:
            ask(f"set server {name} state ready")
        ask(f"set server {name} weight {server.weight}")
        self._applied[key] = server

    def _finish_member_changes(self) -> None:
        """As in Octavia, a new member's first check decides. Later it takes `max_retries`."""
        ask = self._process.ask
        for name in sorted(self._leaving):
            ask(f"set server {name} state maint", f"shutdown sessions server {name}")
            if "connections" not in ask(f"del server {name}"):
                self._leaving.remove(name)
        self._unchecked &= self._applied.keys()
        rows = self._process.servers() if self._unchecked else {}
        for key in [k for k in self._unchecked if k in rows]:
            if haproxy_checks.passed(rows[key]):
                ask(f"set server {self._applied[key].name} health up")
                self._unchecked.remove(key)


class Balancers:
    def __init__(self, state_dir: Path, identity: Identity, fabric: Fabric) -> None:
        self._state_dir, self._identity, self._fabric = state_dir, identity, fabric
        self._running: dict[str, _Running] = {}
        self._records = Records()
        self._desired: dict[str, tuple[Layout, dict[str, Server]]] = {}
        """By load balancer, as worked out from `_records`."""
        self._errors: dict[str, str] = {}
        self._lock = threading.Lock()

    def apply(self, records: Records) -> None:
        """Apply the records, and restart any HAProxy that has died. One failure stops no other."""
        with self._lock:
            if records is not self._records:
                self._desired = {
                    each.id: (
                        haproxy_config.layout(records, each),
                        haproxy_config.servers(records, each),
                    )
                    for each in records.all(Balancer)
                }
                self._records = records
            desired, errors = self._desired, {}
            for key in self._running.keys() - desired.keys():
                self._running.pop(key).stop()
            for key, (layout, servers) in desired.items():
                try:
                    self._started(key).apply(layout, servers)
                except (MachineError, OSError) as error:
                    errors[key] = self._fabric.errors.get(key) or str(error)
            self._errors = errors

    def status(self, balancer_id: str, member_id: str, *, reset: bool) -> dict[str, Any]:
        """With `reset`, what was done to the member by hand is undone first.

        Without a member, `reset` replaces an HAProxy that hangs.
        """
        if reset:
            with self._lock:
                if (running := self._running.get(balancer_id)) and member_id:
                    running.forget(member_id)
                elif running:
                    running.end_if_hung()
            self.apply(self._records)
        with self._lock:
            running, problem = self._running.get(balancer_id), self._errors.get(balancer_id)
            try:
                member = running.status(member_id) if running and not problem else None
            except OSError as error:
                return {"trouble": f"HAProxy does not answer: {error}", "member": None}
            return {"trouble": problem, "member": member}

    def connections(self, balancer_id: str, pool_id: str) -> int:
        with self._lock:
            running, pool = self._running.get(balancer_id), self._records.get(Pool, pool_id)
            if running is None or pool is None:
                raise MachineError(self._errors.get(balancer_id) or "HAProxy has not started")
            try:
                routing = {policy.listener for policy in self._records.all(L7Policy)}
                own = [each for each in listeners_of(self._records, pool) if each.id not in routing]
                return running.connections(pool_id, own)
            except OSError as error:
                raise MachineError(f"HAProxy does not answer: {error}") from None

    def _started(self, key: str) -> _Running:
        if key not in self._running:
            network = self._fabric.namespace(key)
            if network is None:
                raise MachineError("it has no network")
            admin = messages.admin_socket(self._state_dir, key)
            admin.parent.mkdir(mode=0o700, exist_ok=True)
            self._running[key] = _Running(self._identity, network, admin)
        return self._running[key]
