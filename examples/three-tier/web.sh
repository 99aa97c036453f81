#!/bin/sh
# The shop. It passes each request to the database, so it fails its monitor if it cannot reach that.
cat >/srv/web.py <<'END'
import http.server, socketserver, urllib.request

class Shop(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        item = self.rfile.read(int(self.headers["Content-Length"] or 0)) or None
        try:
            count = urllib.request.urlopen("http://$host:$port/", item, timeout=20).read().decode()
        except OSError as error:
            return self.send_error(502, str(error))
        page = f"Release $release has {count} orders\n".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)

    do_POST = do_GET

socketserver.ThreadingTCPServer.request_queue_size = 128
socketserver.ThreadingTCPServer(("", 8080), Shop).serve_forever()
END
python3 /srv/web.py >/srv/web.log 2>&1 &
