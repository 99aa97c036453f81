"""A web service that keeps notes in a folder. Usage: handler.py FOLDER PORT"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import cfnresponse


def handle(event, context):
    """As it would be written for Lambda."""
    given, name = event["ResourceProperties"], event.get("PhysicalResourceId")
    try:
        if event["RequestType"] == "Delete":
            (FOLDER / Path(name).name).unlink(missing_ok=True)
        else:
            if not given["Text"]:
                raise ValueError("a note needs some text")
            name = Path(given["Name"]).name
            (FOLDER / name).write_text(given["Text"])
    except (OSError, KeyError, ValueError) as error:
        cfnresponse.send(event, context, cfnresponse.FAILED, {}, name, reason=str(error))
    else:
        cfnresponse.send(event, context, cfnresponse.SUCCESS, {"Path": str(FOLDER / name)}, name)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(202)
        self.send_header("Content-Length", "0")
        self.end_headers()
        handle(event, SimpleNamespace(log_stream_name="nothing-was-made"))


if __name__ == "__main__":
    FOLDER = Path(sys.argv[1]).absolute()
    FOLDER.mkdir(exist_ok=True)
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
