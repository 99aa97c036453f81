"""The one host of the tests' own internet: a resolver, an apt mirror, and a page at each address.

It runs in a network namespace that has no route to anywhere. Its argument is the mirror's folder.
"""

import contextlib
import functools
import http.server
import socketserver
import sys
import threading

import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset

PUBLIC = "198.51.100.1"
RESOLVERS = (PUBLIC, "1.1.1.1", "1.0.0.1", "8.8.8.8", "8.8.4.4")
"""Its own, and those that templates name."""
OTHER_PUBLIC, PRIVATE, LINK_LOCAL = "203.0.113.7", "10.77.0.7", "169.254.7.7"
ADDRESSES = (*RESOLVERS, OTHER_PUBLIC, PRIVATE, LINK_LOCAL)


class Names(socketserver.BaseRequestHandler):
    def handle(self):
        data, listener = self.request
        query = dns.message.from_wire(data)
        response, asked = dns.message.make_response(query, True), query.question[0]
        if not asked.name.to_text().endswith(".example.net."):
            response.set_rcode(dns.rcode.NXDOMAIN)
        elif asked.rdtype == dns.rdatatype.A:
            response.answer = [dns.rrset.from_text(asked.name, 60, "IN", "A", PUBLIC)]
        listener.sendto(response.to_wire(), self.client_address)


class Pages(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass


def main(mirror):
    pages = functools.partial(Pages, directory=mirror)
    servers = [socketserver.UDPServer((address, 53), Names) for address in RESOLVERS]
    for server in [*servers, socketserver.ThreadingTCPServer(("", 80), pages)]:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
    print(flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        sys.stdin.read()


if __name__ == "__main__":
    main(sys.argv[1])
