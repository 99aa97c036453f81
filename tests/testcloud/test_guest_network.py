"""What a guest of the test cloud can reach. Every address here is the test's own listener."""

import socket
import subprocess

import pytest

from tools.testcloud.guests.network import Network


def test_only_the_listed_ports_of_the_machine_are_relayed():
    with (
        socket.create_server(("127.0.0.1", 0)) as listed,
        socket.create_server(("127.0.0.1", 0)) as other,
    ):
        network = Network([listed.getsockname()[1]], [])
        with network.inside(lambda: socket.create_connection(listed.getsockname(), 10)) as guest:
            guest.sendall(b"hello")
            listed.settimeout(10)
            with listed.accept()[0] as machine:
                assert machine.recv(5) == b"hello"
        with pytest.raises(ConnectionRefusedError):
            network.inside(lambda: socket.create_connection(other.getsockname(), 10))
        network.close()


def test_link_local_addresses_are_rejected_even_where_something_listens():
    def answers(address):
        subprocess.run(["ip", "address", "add", address, "dev", "lo"], check=True)
        with socket.create_server((address, 0)) as listener, socket.socket() as client:
            client.settimeout(3)
            return client.connect_ex(listener.getsockname()) == 0

    network = Network([], [])
    assert network.inside(lambda: answers("192.0.2.7"))
    assert not network.inside(lambda: answers("169.254.7.7"))
    network.close()
