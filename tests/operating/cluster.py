"""Real servers on one database, each of which can be killed, paused or cut off from it."""

import contextlib
import random
import select
import shutil
import signal
import socket
import threading
import time
from pathlib import Path

import httpx
import psycopg

from tests.support.server import Stoker

PLUGINS = Path(__file__).parent / "plugins"


class Cable:
    """A relay to the database. While it is cut, nothing passes, and nothing is refused either."""

    def __init__(self, port):
        self._listener, self._target = socket.create_server(("127.0.0.1", 0)), port
        self.port, self.whole = self._listener.getsockname()[1], threading.Event()
        self.whole.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.whole.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                threading.Thread(target=self._relay, args=[near], daemon=True).start()

    def _relay(self, near):
        self.whole.wait()
        with (
            near,
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", self._target)) as far,
        ):
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select([near, far], [], [])[0][0]
                data = source.recv(65536)
                self.whole.wait()
                if not data:
                    return
                (far if source is near else near).sendall(data)


class Cluster:
    def __init__(self, folder, url, size):
        self.folder, self.url, self.servers, self._every = Path(folder), url, [], []
        self._http = httpx.Client(trust_env=False, timeout=httpx.Timeout(45, connect=2))
        self._size = size

    def __enter__(self):
        for _ in range(self._size):
            self.add()
        return self

    def __exit__(self, *_):
        for server in self._every:
            server.kill()
            server.cable and server.cable.close()
        self._http.close()

    def add(self):
        """On a machine of its own, which has only the key."""
        server = Stoker(self.folder / f"server{len(self._every)}")
        server.home.mkdir(parents=True)
        server.cable, url = None, self.url
        if url.startswith("postgresql"):
            port = httpx.URL(url).port
            server.cable = Cable(port)
            url = url.replace(f":{port}/", f":{server.cable.port}/")
        if self._every:
            shutil.copy(self._every[0].home / "encryption.key", server.home)
        server.env |= {"STOKER_DB": url, "STOKER_AUTH": "none", "STOKER_PLUGIN_DIR": str(PLUGINS)}
        self._every.append(server.serve())
        self.servers.append(server)
        return server

    def kill(self, server):
        self.servers.remove(server)
        server.kill()

    @contextlib.contextmanager
    def paused(self, server):
        self.servers.remove(server)
        server.process.send_signal(signal.SIGSTOP)
        yield
        server.process.send_signal(signal.SIGCONT)
        self.servers.append(server)

    @contextlib.contextmanager
    def cut_off(self, server):
        self.servers.remove(server)
        server.cable.whole.clear()
        yield
        server.cable.whole.set()
        self.servers.append(server)

    def ask(self, method, path, body=None, server=None):
        """Of any server that answers, as a client behind a load balancer would."""
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            url = (server or random.choice(self.servers)).url
            with contextlib.suppress(httpx.TransportError):
                answer = self._http.request(
                    method, f"{url}/stoker/v1/projects/default/stacks{path}", json=body
                )
                if answer.status_code != 503:
                    assert answer.status_code < 500, answer.text
                    return answer
            time.sleep(0.1)
        raise AssertionError("no server answers")

    def show(self, name):
        return self.ask("GET", f"/{name}").json()

    def held_by(self, server):
        """The stacks that it is working on."""
        host = (server.home / "host").read_text().strip()
        with psycopg.connect(self.url) as connection:
            found = connection.execute("SELECT id, node FROM roots WHERE node IS NOT NULL")
            return {(stack, node) for stack, node in found if node.startswith(host)}

    def crashes(self):
        return [server.log()[-3000:] for server in self._every if "Traceback" in server.log()]
