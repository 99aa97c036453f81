"""The keeper's requests, and its life."""

from __future__ import annotations

import base64
import contextlib
import os
import socket
import threading
import time
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from stoker.plugin import Failure
from stoker.providers.local import messages
from stoker.providers.local.keeper import session
from stoker.providers.local.keeper.kernel import MachineError
from stoker.providers.local.keeper.machine import Boot, Machine
from stoker.providers.local.model.records import Port

_POLL_SECONDS = 1.0


class Keeper:
    def __init__(self, state_dir: Path, machine: Machine) -> None:
        self._state_dir, self._machine = state_dir, machine
        self._sync_lock = threading.Lock()

    def serve(self, listener: socket.socket, lock_file: int) -> NoReturn:
        threading.Thread(target=self._poll, args=(lock_file,), daemon=True).start()
        while True:
            try:
                connection, _ = listener.accept()
            except OSError:  # out of descriptors: no reason to end every server
                time.sleep(0.1)
            else:
                threading.Thread(target=self._answer, args=(connection,), daemon=True).start()

    def _poll(self, lock_file: int) -> None:
        """Catch up with a Stoker that died before it could ask, and with new listeners."""
        complaint = ""
        while True:
            time.sleep(_POLL_SECONDS)
            if os.fstat(lock_file).st_nlink == 0:
                os._exit(0)  # the state folder was removed, so nobody could ever delete the servers
            try:
                self._sync(None)
                self._machine.follow_changes()
            except Exception as error:
                if str(error) != complaint:
                    complaint = str(error)
                    traceback.print_exc()

    def _answer(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(ConnectionError):
            request, streams = messages.receive(connection)
            try:
                answer = self._act(request, streams, connection)
            except (MachineError, Failure, OSError) as error:
                answer = {"error": str(error)}
            except Exception as error:
                traceback.print_exc()
                answer = {"error": f"the keeper failed: {error!r}"}
            finally:
                for stream in streams:
                    os.close(stream)
            messages.send(connection, answer)

    def _act(
        self, request: Mapping[str, Any], streams: Sequence[int], client: socket.socket
    ) -> dict[str, Any]:
        machine, verb, server_id = self._machine, request["verb"], request.get("server", "")
        guest = machine.guests.get(server_id)
        seed, settings = (
            {name: base64.b64decode(text) for name, text in request.get(key, {}).items()}
            for key in ("seed", "settings")
        )
        match verb:
            case "sync":
                self._sync(client)
                return {"news": self._notices_for(set(request["ports"]))}
            case "status":
                self._sync(None)
            case "balancer":
                self._sync(None)
                return machine.balancers.status(
                    request["id"], request["member"], reset=request["reset"]
                )
            case "connections":
                return {"open": machine.balancers.connections(request["id"], request["pool"])}
            case "boot":
                self._sync(client)
                if server_id in machine.fabric.errors:
                    raise MachineError(machine.fabric.errors[server_id])
                how = (request[key] for key in ("notify", "again", "has_booted"))
                machine.boot(server_id, Boot(seed, settings, *how))
            case "stop":
                machine.stop(server_id)
            case "seed" | "suspend" | "resume" | "shut_down" | "report":
                if guest is not None and guest.running:
                    if verb == "seed":
                        guest.seed(seed)
                    elif verb == "shut_down":
                        guest.shut_down()
                    elif verb == "report":
                        guest.hardware.on_report(guest)
                    else:
                        guest.suspend(verb == "suspend")
            case "exec":
                if guest is None:
                    raise MachineError("the server is not running")
                command, terminal = request["command"], request["terminal"]
                return {"status": session.run(guest, command, terminal, streams, client)}
            case _:
                raise MachineError(f'the running keeper is too old to know "{verb}"')
        return self._status(request.get("id") or server_id)

    def _sync(self, client: socket.socket | None) -> None:
        """Requests that wait here together are served by one pass. Leave if nothing is left."""
        with self._sync_lock:
            self._machine.sync(retry=client is not None)
            if not self._machine.records.need_keeper:
                # With the lock held, so any other client finds its connection closed, and asks a
                # new keeper.
                (self._state_dir / messages.SOCKET).unlink(missing_ok=True)
                if client is not None:
                    with contextlib.suppress(OSError):
                        messages.send(client, {"news": [], "leaving": True})
                os._exit(0)

    def _notices_for(self, port_ids: set[str]) -> list[str]:
        """Return the notices about these ports. Errors of other ports are not the caller's."""
        machine = self._machine
        for port in filter(None, (machine.records.get(Port, key) for key in port_ids)):
            if error := machine.fabric.errors.get(port.device or ""):
                raise MachineError(error)
        notices: list[str] = []
        for forwarder in list(machine.forwarding.by_id.values()):
            if forwarder.port_id in port_ids:
                told, forwarder.notices = forwarder.notices, []
                notices += told
        return notices

    def _status(self, record_id: str) -> dict[str, Any]:
        machine = self._machine
        status = {
            "keeper": os.getpid(),
            "version": messages.VERSION,
            "trouble": machine.fabric.errors.get(record_id),
            "no_way_out": machine.uplinks.errors.get(record_id),
        }
        if (guest := machine.guests.get(record_id)) and guest.running:
            volumes = {"volumes": list(guest.mounts.made), "volume_errors": guest.mounts.errors}
            boot = machine.boots.get(record_id)
            booting = {
                "booting": not guest.boot_ended,
                "boot_failures": guest.boot_failures,
                "step_failed": guest.step_failed,
                "again": bool(boot and boot.again),
            }
            return status | {"pid": guest.pid, "suspended": guest.suspended, **volumes, **booting}
        if forwarder := machine.forwarding.by_id.get(record_id):
            return status | {"claimed": bool(forwarder.claim), "ports": forwarder.ports}
        return status
