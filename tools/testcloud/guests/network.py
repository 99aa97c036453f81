"""A guest's network namespace: a loopback interface, no route, and a relay for a few ports."""

import contextlib
import ctypes
import os
import socket
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ..layout import HOST

T = TypeVar("T")

CLONE_NEWNET = 0x40000000
# The namespace belongs to the machine's root, so the guest's root cannot change these.
RULES = """\
table inet testcloud {
    chain output {
        type filter hook output priority 0
        ip daddr 169.254.0.0/16 reject
        ip6 daddr { fe80::/10, fd00:ec2::/32 } reject
    }
}
"""


class Network:
    """One thread lives in the namespace, and what it opens or starts stays there."""

    def __init__(self, ports: list[int], macs: list[str]) -> None:
        self.thread = ThreadPoolExecutor(1, initializer=enter_new_namespace, initargs=(macs,))
        self.listeners = [
            self.inside(lambda port=port: socket.create_server((HOST, port))) for port in ports
        ]
        for listener, port in zip(self.listeners, ports, strict=True):
            threading.Thread(target=relay, args=(listener, port), daemon=True).start()

    def inside(self, work: Callable[[], T]) -> T:
        """Raises, and runs nothing, if the namespace could not be set up."""
        return self.thread.submit(work).result()

    def close(self) -> None:
        for listener in self.listeners:
            listener.shutdown(socket.SHUT_RDWR)
        self.thread.shutdown()


def enter_new_namespace(macs: list[str]) -> None:
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    subprocess.run(["nft", "-f", "-"], input=RULES, text=True, env=env, check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], env=env, check=True)
    # cloud-init fails unless it finds each interface that the config drive lists. They stay down.
    for index, mac in enumerate(macs):
        link = ["ip", "link", "add", f"eth{index}", "address", mac, "type", "veth"]
        subprocess.run(link, env=env, check=True)


def relay(listener: socket.socket, port: int) -> None:
    """To the same port on the machine's loopback, until the listener is shut down."""
    with listener, contextlib.suppress(OSError):
        while True:
            threading.Thread(target=join, args=(listener.accept()[0], port), daemon=True).start()


def join(guest: socket.socket, port: int) -> None:
    with guest, contextlib.suppress(OSError), socket.create_connection((HOST, port)) as machine:
        sending = threading.Thread(target=copy, args=(guest, machine), daemon=True)
        sending.start()
        copy(machine, guest)
        sending.join()


def copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)
