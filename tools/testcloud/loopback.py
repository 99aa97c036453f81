"""Keep a service from reaching any other machine."""

import socket
import sys
from typing import Any

from .layout import HOST


def confine_to_loopback() -> None:
    """Make Python's socket module refuse every IP address but ours.

    A safety net, for API calls that name a host (a secondary DNS zone, say).
    The refused bind to ::1 in every log is urllib3 probing for IPv6.
    """

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if not event.startswith("socket."):
            return
        if event in ("socket.connect", "socket.bind", "socket.sendto", "socket.sendmsg"):
            if args[0].family not in (socket.AF_INET, socket.AF_INET6) or args[1] is None:
                return
            host = args[1][0]
        elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
            host = args[0]
        else:
            return
        if host not in (HOST, "localhost"):
            sys.stderr.write(f"testcloud: refused {event} {host!r}\n")
            raise PermissionError(f"testcloud only uses {HOST}")

    sys.addaudithook(audit)
    # On import, several services look up the machine's outward address.
    from oslo_utils import netutils

    netutils.get_my_ipv4 = lambda: HOST
    netutils.get_my_ipv6 = lambda: "::1"
