import socket

import pytest

from stoker.plugin import CloudSettings
from stoker.providers.local import LocalCloud
from stoker.providers.local.messages import short_path
from tests.providers.local.rig import eventually


def answer_one_signal(rig):
    with socket.socket(socket.AF_UNIX) as listener:
        with short_path(rig.settings.signal_socket) as path:
            listener.bind(path)
        listener.listen()
        listener.settimeout(20)
        with listener.accept()[0] as connection:
            request = connection.recv(10_000)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nthanks\n")
    return request


def test_a_server_with_no_network_can_signal_and_the_signal_waits_for_stoker(rig):
    script = f"#!/bin/sh\necho sending\ncurl -s {rig.cloud.guest_url()}/signal/one"
    server = rig.server(networks=[{"allocate_network": "none"}], user_data=script)
    assert server["networks"] == {}
    eventually(lambda: "sending" in server.log())
    server.out("sleep 0.5")
    assert answer_one_signal(rig).startswith(b"GET /signal/one ")
    assert "thanks" in server.booted().log()


@pytest.mark.parametrize(
    ("public", "guest"),
    [
        ("http://127.0.0.1:4000", "http://127.0.0.1:4000"),
        ("http://[::1]:4000", "http://[::1]:4000"),
        ("http://localhost:4000", "http://localhost:4000"),
        ("https://stoker.example.test", "http://127.0.0.1:8004"),
    ],
)
def test_guests_use_the_public_url_where_they_can(public, guest, tmp_path):
    assert LocalCloud(CloudSettings("local", tmp_path, public, tmp_path)).guest_url() == guest
