"""An outside service that keeps a list of members. Usage: HOOK_SECRET=... registry.py PORT"""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

signature = Webhook(os.environ["HOOK_SECRET"])
members = {}  # by id and not by name, since a replacement is announced before the old one goes
seen = set()


class Registry(BaseHTTPRequestHandler):
    timeout = 5

    def do_GET(self):
        self.reply(200, json.dumps(members) + "\n")

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            hook = signature.verify(body, dict(self.headers))
        except (WebhookVerificationError, ValueError):
            return self.reply(401)
        print(hook["id"], hook["hook"], hook["resource"], hook["physical_id"], flush=True)
        if hook["id"] not in seen:  # a hook comes again if its answer was lost
            seen.add(hook["id"])
            if hook["hook"] == "post-create":
                members[hook["physical_id"]] = hook["attributes"]["first_address"]
            else:
                members.pop(hook["physical_id"], None)
        return self.reply(204)

    def reply(self, status, text=""):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


with HTTPServer(("127.0.0.1", int(sys.argv[1])), Registry) as server:
    print(f"listening on http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()
