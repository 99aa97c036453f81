"""Asking a load balancer's HAProxy itself."""

import csv
import socket
from pathlib import Path

from stoker.providers.local.messages import short_path


def ask(admin_socket, command):
    with socket.socket(socket.AF_UNIX) as connection, short_path(Path(admin_socket)) as path:
        connection.settimeout(10)
        connection.connect(path)
        connection.sendall(command.encode() + b"\n")
        return connection.makefile().read()


def members(admin_socket):
    """The rows of `show stat`, in the order of their addresses."""
    rows = csv.DictReader(ask(admin_socket, "show stat -1 4 -1").removeprefix("# ").splitlines())
    return sorted(rows, key=lambda row: row["addr"])


def pid(admin_socket):
    return int(ask(admin_socket, "show info").partition("\nPid: ")[2].split()[0])


APP = """\
cat >/srv/app.py <<'END'
import http.server, socket, time
class App(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith("/slow/"):
            time.sleep(float(self.path[6:]))
        body = f"{socket.gethostname()}".encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.send_header("Set-Cookie", f"session={body.decode()}")
        self.end_headers()
        self.wfile.write(body)
http.server.ThreadingHTTPServer.request_queue_size = 128
http.server.HTTPServer.server_bind = http.server.socketserver.TCPServer.server_bind
http.server.ThreadingHTTPServer(("", 8080), App).serve_forever()
END
python3 /srv/app.py >/srv/log 2>&1 &
echo $! >/srv/pid
"""
"""A script that starts a web server, on which /slow/N takes N seconds."""
