import json
import subprocess
import sys
import threading

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oslo_config import cfg

from stoker.etcd import ini
from stoker.etcd.gateway import EtcdError
from stoker.etcd.reading import Access, sections
from tests.providers.outside.test_adopting import adopted
from tests.support.outside import Etcd, free_port
from tests.support.server import BIN, eventually
from tests.support.stack import Stack, template


def tree(url, values, **more):
    given = {"endpoints": [url], "prefix": "/config", "values": values, **more}
    resources = {"tree": {"type": "Stoker::Etcd::Tree", "properties": given}}
    return template(resources, convergence={"drift": "repair"})


def large(value):
    return {"app": {f"s{a}": {f"o{b}": value for b in range(50)} for a in range(40)}}


def passed_on(etcd, request):
    answer = httpx.post(etcd.url + request.path, content=request.body, trust_env=False)
    return answer.status_code, answer.json()


def test_it_prunes_only_the_keys_that_it_wrote(etcd, stack):
    etcd.ctl("put", "/config/a/theirs", "x")
    stack.up(tree(etcd.url, {"a": {"n": 1, "list": ["é", 2], "none": None}, "b": True}))
    ours = {"/config/a/n": "1", "/config/a/list": '["é", 2]', "/config/b": "true"}
    assert etcd.keys() == {"/config/a/theirs": "x", **ours} and stack.drift() == {}
    stack.up(tree(etcd.url, {"b": ""}))
    assert etcd.keys() == {"/config/a/theirs": "x", "/config/b": ""}
    stack.up(tree(etcd.url, {"b": "new", "a": {"theirs": "y"}}), ends="FAILED")
    assert "/config/a/theirs is not this resource's" in stack.show()["reason"]
    stack.down()
    assert etcd.keys() == {"/config/a/theirs": "x"}


def test_a_reader_never_sees_a_mixture(etcd, stack):
    stack.up(tree(etcd.url, large("0")))
    seen, over = [], threading.Event()

    def read():
        while not over.is_set():
            found = sections(Access([etcd.url]), "/config/app")
            values = [value for options in found.values() for value in options.values()]
            seen.append((len(values), *set(values)))

    (reader := threading.Thread(target=read)).start()
    try:
        for value in "123":
            stack.up(tree(etcd.url, large(value)))
            eventually(lambda value=value: (2000, value) in seen)
    finally:
        over.set()
        reader.join()
    assert set(seen) <= {(2000, value) for value in "0123"} and len(etcd.keys()) == 2000


def test_a_tree_that_is_half_written_is_read_as_it_was(etcd, web, stack):
    web.answer = lambda request: passed_on(etcd, request)
    stack.up(tree(web.url, large("old")))
    writes = []

    def failing(request):
        writes.extend([1] * request.path.endswith("txn"))
        return (503, "") if len(writes) > 3 else passed_on(etcd, request)

    web.answer = failing
    stack.begin(tree(web.url, large("new")))
    eventually(lambda: len(writes) > 3)
    assert {"old", "new"} < set(etcd.keys().values())
    assert sections(Access([etcd.url]), "/config/app") == large("old")["app"]
    web.answer = lambda request: passed_on(etcd, request)
    stack.wait()
    assert sections(Access([etcd.url]), "/config/app") == large("new")["app"]


@pytest.mark.parametrize("newer", ["first", "third"])
def test_a_delayed_write_does_not_undo_a_newer_one(etcd, web, stack, newer):
    web.answer = lambda request: passed_on(etcd, request)
    stack.up(tree(web.url, {"key": "first"}))
    delayed = []

    def delaying(request):
        if request.path.endswith("txn"):
            delayed.append(request)
            return 400, {"code": 3, "message": "the answer was lost"}
        return passed_on(etcd, request)

    web.answer = delaying
    stack.up(tree(web.url, {"key": "second"}), ends="FAILED")
    web.answer = lambda request: passed_on(etcd, request)
    stack.up(tree(web.url, {"key": newer}))
    assert passed_on(etcd, delayed[0])[0] == 200
    assert etcd.keys() == {"/config/key": newer}


def test_it_logs_in_and_says_when_that_is_refused(etcd, stack):
    etcd.ctl("user", "add", "root:right")
    etcd.ctl("auth", "enable")
    etcd.login = ["--user", "root:right"]
    for auth in ({}, {"auth": {"username": "root", "password": "wrong"}}):
        stack.up(tree(etcd.url, {"a": 1}, **auth), ends="FAILED")
        assert "etcd refuses the credentials" in stack.show()["reason"]
    stack.up(tree(etcd.url, {"a": 1}, auth={"username": "root", "password": "right"}))
    assert etcd.keys() == {"/config/a": "1"}


def test_it_waits_for_an_etcd_that_is_down(etcd, stack):
    etcd.stop()
    stack.begin(tree(etcd.url, {"a": 1}))
    eventually(lambda: "etcd does not answer" in str([stack.events(), stack.show()]))
    etcd.start()
    stack.wait()
    assert etcd.keys() == {"/config/a": "1"}


@pytest.mark.parametrize("body", ["<html>", [], {}, {"header": {"revision": "x"}}])
def test_nonsense_is_said(web, stack, body):
    web.answer = lambda request: (200, body)
    stack.up(tree(web.url, {"a": 1}), ends="FAILED")
    assert "not one of etcd's" in stack.show()["reason"]


def test_render_keeps_a_file_current_and_reloads(etcd, stoker):
    command = ["config", "render", "/config/app", "--endpoint", etcd.url]
    assert "no key under /config/app/" in stoker.run(*command, status=1).stderr
    etcd.ctl("put", "/config/app/DEFAULT/driver", '["a", "b"]')
    assert stoker.run(*command).stdout == "[DEFAULT]\ndriver = a\ndriver = b\n"
    command += ["-o", "app.conf", "--watch", "--interval", "0.05", "--exec", "cat app.conf >>seen"]
    (seen := stoker.folder / "seen").touch()
    watcher = subprocess.Popen([BIN / "stoker", *command], cwd=stoker.folder)
    try:
        eventually(seen.read_text)
        etcd.stop()
        etcd.start()
        etcd.ctl("put", "/config/app/DEFAULT/driver", "c")
        eventually(lambda: "= c" in seen.read_text())
    finally:
        watcher.terminate()
        watcher.wait()
    assert seen.read_text() == "[DEFAULT]\ndriver = a\ndriver = b\n[DEFAULT]\ndriver = c\n"


@given(st.text("a =#;[]:'\"\n\r\t", max_size=12))
def test_no_value_becomes_another_option(tmp_path_factory, text):
    try:
        rendered = ini.render({"s": {"o": f"{text}"}})
    except EtcdError:
        assert "\n" in text or "\r" in text
        return
    (path := tmp_path_factory.getbasetemp() / "rendered.conf").write_text(rendered)
    cfg.ConfigParser(str(path), found := {}).parse()
    assert list(found) == ["s"] and set(found["s"]) <= {"o"}
    if "\n" not in text and not text.startswith("["):
        assert found["s"]["o"] == [text]


SERVICE = """
import json, sys
from oslo_config import cfg
cfg.CONF.register_opts([cfg.MultiStrOpt("many"), cfg.ListOpt("list"), cfg.IntOpt("n")], "a")
cfg.CONF(["--config-file", sys.argv[1]])
print(json.dumps([dict(cfg.CONF.a), list(sys.modules)]))
"""


def test_the_driver_loads_none_of_the_server_and_never_falls_back(etcd, stack, tmp_path):
    stack.up(tree(etcd.url, {"app": {"a": {"many": ["x", "y"], "list": ["z"], "n": 4}}}))
    (tmp_path / "app.conf").write_text(
        "[DEFAULT]\nconfig_source = etcd\n[etcd]\ndriver = stoker_etcd\nwait = 0\n"
        f"endpoints = http://127.0.0.1:1, {etcd.url}\nprefix = /config/app\n"
    )
    command = [sys.executable, "-c", SERVICE, tmp_path / "app.conf"]
    options, modules = json.loads(subprocess.check_output(command))
    assert options == {"many": ["x", "y"], "list": ["z"], "n": 4}
    assert {name.split(".")[1] for name in modules if name.startswith("stoker.")} == {"etcd"}
    assert not {"sqlalchemy", "dbos", "starlette", "httpx", "click"} & {*modules}
    stack.down()
    failed = subprocess.run(command, capture_output=True, text=True)
    assert failed.returncode == 1 and "[etcd] cannot be read" in failed.stderr


def test_it_checks_the_servers_certificate_and_shows_its_own(stack, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -nodes -newkey ed25519 -subj /O=a -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", cert, "-keyout", key], check=True)
    etcd, url = Etcd(tmp_path), f"https://127.0.0.1:{free_port()}"
    etcd.command[etcd.command.index("--listen-client-urls") + 1] += f",{url}"
    etcd.command += ["--cert-file", cert, "--key-file", key, "--trusted-ca-file", cert]
    tls = {"ca": cert.read_text(), "cert": cert.read_text(), "key": key.read_text()}
    with etcd:
        stack.up(tree(url, {"a": {"b": 1}}), ends="FAILED")
        assert "check the certificates" in stack.show()["reason"]
        stack.up(tree(url, {"a": {"b": 1}}, tls=tls))
        access = Access([url], str(cert), str(cert), str(key))
        assert sections(access, "/config") == {"a": {"b": "1"}}
        stack.down()


def test_a_key_that_someone_else_makes_first_is_left_alone(etcd, web, stack):
    reads = []

    def racing(request):
        reads.append(answer := passed_on(etcd, request))
        etcd.ctl("put", "/config/a", "theirs") if len(reads) == 1 else None
        return answer

    web.answer = racing
    stack.up(tree(web.url, {"a": "ours"}), ends="FAILED")
    stack.down()
    assert etcd.keys() == {"/config/a": "theirs"}


def test_another_clusters_keys_are_not_taken_for_its_own(etcd, stack, tmp_path):
    stack.up(tree(etcd.url, {"a": "staging"}))
    with Etcd(tmp_path) as other:
        other.ctl("put", "/config/a", "production")
        stack.up(tree(other.url, {"a": "staging"}), ends="FAILED")
        stack.down()
        assert other.keys() == {"/config/a": "production"}


@pytest.mark.parametrize("overtakes", ["range", "txn", "lost txn"])
def test_two_trees_made_at_once_with_one_value_do_not_share_a_key(
    etcd, web, stack, served, overtakes
):
    rival = Stack(served.native())

    def racing(request):
        """The rival is made after this tree has read etcd, or just before its write arrives."""
        if rival.id or not request.path.endswith(overtakes.split()[-1]):
            return passed_on(etcd, request)
        read = overtakes == "range" and passed_on(etcd, request)
        rival.up(tree(etcd.url, {"a": "same"}))
        return read or ((503, "") if "lost" in overtakes else passed_on(etcd, request))

    web.answer = racing
    stack.up(tree(web.url, {"a": "same"}), ends="FAILED")
    assert "/config/a is not this resource's" in stack.show()["reason"]
    stack.down()
    assert etcd.keys() == {"/config/a": "same"}
    rival.down()
    assert etcd.keys() == {}


def test_keys_whose_write_got_no_answer_are_its_own(etcd, web, stack, served):
    (beside := Stack(served.native())).up(tree(etcd.url, {"b": 1}))
    lost = []

    def losing(request):
        answer = passed_on(etcd, request)
        lost.extend([1] * request.path.endswith("txn"))
        return (503, "") if lost == [1] and request.path.endswith("txn") else answer

    web.answer = losing
    stack.up(tree(web.url, {"a": 1}))
    assert etcd.keys() == {"/config/a": "1", "/config/b": "1"}
    stack.down()
    beside.down()
    assert etcd.keys() == {}


def test_a_deleted_key_is_lost_to_another_tree_and_not_to_a_hand(etcd, stack, served):
    stack.up(tree(etcd.url, {"a": 1}) | {"convergence": {"drift": "ignore"}})
    etcd.ctl("del", "/config/a")
    etcd.ctl("put", "/config/a", "by hand")
    stack.up(tree(etcd.url, {"a": 2}) | {"convergence": {"drift": "ignore"}})
    etcd.ctl("del", "/config/a")
    (rival := Stack(served.native())).up(tree(etcd.url, {"a": 2}))
    stack.down()
    assert etcd.keys() == {"/config/a": "2"}
    rival.down()


def test_a_tree_that_moves_does_not_take_the_same_key_of_another(etcd, stack, served, tmp_path):
    stack.up(tree(etcd.url, {"a": 1}))
    with Etcd(tmp_path) as other:
        (rival := Stack(served.native())).up(tree(other.url, {"a": 1}))
        stack.up(tree(other.url, {"a": 1}), ends="FAILED")
        stack.down()
        assert other.keys() == {"/config/a": "1"}
        rival.down()


def test_a_tree_is_adopted_only_once_it_is_abandoned(etcd, stack, served):
    (first := Stack(served.native())).up(tree(etcd.url, {"a": 1}))
    stack.up(tree(etcd.url, {"b": 1}))
    data = served.http().get(f"/stacks/{first.name}/{first.id}/export").text
    refused = adopted(served, data, "FAILED")
    first.up(tree(etcd.url, {"a": 2}))
    refused.down()
    served.http().delete(f"/stacks/{first.name}/{first.id}/abandon")
    first.wait("DELETE_COMPLETE")
    assert etcd.keys() == {"/config/a": "2", "/config/b": "1"}
    adopted(served, data, "COMPLETE").down()
    assert etcd.keys() == {"/config/b": "1"}
