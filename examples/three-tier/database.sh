#!/bin/sh
# Orders, in SQLite on the volume. POST adds one, and GET counts them.
cat >/srv/database.py <<'END'
import http.server, socketserver, sqlite3

orders = sqlite3.connect("/mnt/vdb/orders.db", isolation_level=None)
orders.execute("CREATE TABLE IF NOT EXISTS orders (item TEXT)")

class Database(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        item = self.rfile.read(int(self.headers["Content-Length"]))
        orders.execute("INSERT INTO orders VALUES (?)", [item.decode()])
        self.do_GET()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"%d" % orders.execute("SELECT count(*) FROM orders").fetchone())

socketserver.TCPServer.request_queue_size = 128
socketserver.TCPServer(("", 8080), Database).serve_forever()
END
python3 /srv/database.py >/srv/database.log 2>&1 &
