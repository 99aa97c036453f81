"""A web service on loopback, whose answers a function gives."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Web:
    """`answer(request)` returns a status, a body and perhaps headers. Data is sent as JSON."""

    def __init__(self, answer=None):
        self.answer, web = answer, self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
                status, body, *more = web.answer(self)
                is_text = isinstance(body, str)
                self.send_response(status)
                self.send_header("Content-Type", "text/plain" if is_text else "application/json")
                for name, value in (more[0] if more else {}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write((body if is_text else json.dumps(body)).encode())

            do_POST = do_PATCH = do_DELETE = do_GET

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.socket.listen(128)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()
