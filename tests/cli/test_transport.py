"""The command's own HTTP, and what it must not import."""

import socket
import subprocess
import sys
import threading

import pytest

from stoker.cli import transport
from stoker.cli.bundles import request_fields


def answering(*parts):
    """The URL of a server that sends these bytes for one request."""
    listener = socket.create_server(("127.0.0.1", 0))

    def serve():
        with listener, listener.accept()[0] as client:
            client.recv(65536)
            for part in parts:
                client.sendall(part)

    threading.Thread(target=serve, daemon=True).start()
    return f"http://127.0.0.1:{listener.getsockname()[1]}/a?b=c"


@pytest.mark.parametrize(
    ("parts", "answer"),
    [
        ([b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{", b"}"], (200, b"{}")),
        (
            [b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n"],
            (200, b"{}"),
        ),
        ([b"HTTP/1.0 200 OK\r\n\r\n{}"], (200, b"{}")),
        ([b"HTTP/1.0 502 Bad Gateway\r\n\r\n<html>"], (502, b"<html>")),
    ],
)
def test_an_answer_is_read_however_it_is_framed(parts, answer):
    assert transport.send("GET", answering(*parts), {}, b"", 5) == answer


@pytest.mark.parametrize(
    "parts", [[], [b"SSH-2.0\r\n"], [b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{}"]]
)
def test_one_that_is_cut_short_or_is_not_http_is_no_answer(parts):
    with pytest.raises(transport.NoAnswer):
        transport.send("GET", answering(*parts), {}, b"", 5)


@pytest.mark.parametrize("token", ["a\r\nX-More: b", "é"])
def test_a_token_cannot_add_a_header(token):
    with pytest.raises(transport.NoAnswer):
        transport.send("GET", answering(), {"X-Auth-Token": token}, b"", 5)


def test_a_file_is_found_though_its_function_is_written_with_an_escape(tmp_path):
    (tmp_path / "script").write_text("run")
    (tmp_path / "t").write_text('outputs: {o: {value: {"get\\x5ffile": script}}}')
    assert list(request_fields(tmp_path / "t", [], {})["files"].values()) == ["run"]


def test_deploying_imports_nothing_that_is_slow_to_import():
    code = "import sys, stoker.cli.main, stoker.cli.deploy; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    slow = {"httpx", "http.client", "ssl", "yaml", "rich", "msgspec", "stoker.plugin", "subprocess"}
    assert "click" in loaded.split() and slow.isdisjoint(loaded.split())
