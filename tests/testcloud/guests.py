"""Servers that really boot, from an image of the project's own."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.server import eventually

BOOT_SECONDS = 120
SERVICES = ("orchestration", "cloudformation", "identity")


def add_image(project, stoker):
    """The image "debian", whose guests reach this Stoker and the cloud's Heat and Keystone."""
    session = project.connection.session
    heat = [session.get_endpoint(service_type=s) for s in SERVICES]
    ports = " ".join(str(urlsplit(url).port) for url in (stoker.url, *heat))
    image = {"name": "debian", "disk_format": "raw", "container_format": "bare"}
    properties = {"testcloud_guest_ports": ports, "img_config_drive": "mandatory"}
    made = project.do("POST", "image images", image | properties)
    headers = {"Content-Type": "application/octet-stream"}
    assert project.connection.image.put(f"/images/{made['id']}/file", data=b"0", headers=headers).ok


class Guest:
    """Looked at from outside: its console, and the files that it has changed."""

    def __init__(self, project, server_id):
        self.project, self.id = project, server_id
        self.disk = Path(os.environ["TESTCLOUD"]).parent / "state/nova/guests" / server_id / "disk"

    def act(self, verb, body):
        return self.project.do("POST", f"compute servers/{self.id}/action", {verb: body})

    def console(self):
        return self.act("os-getConsoleOutput", {})

    def booted(self, times=1):
        eventually(lambda: self.console().count(" finished at ") >= times, BOOT_SECONDS, pause=1)
        return self

    def read(self, path):
        """None if there is no such file."""
        file = self.disk / path.lstrip("/")
        return file.read_text() if file.exists() else None
