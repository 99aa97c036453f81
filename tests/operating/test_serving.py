"""Settings, TLS, probes, logs, and a database that cannot be written."""

import json
import os
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from stoker.cli.serve import serve
from tests.support.heat import HeatStack, template
from tests.support.server import BIN, eventually

VALUE = "resources: {v: {type: OS::Heat::Value, properties: {value: 1}}}"


def get(stoker, path):
    return httpx.get(stoker.url + path, trust_env=False, timeout=60)


def test_every_flag_has_a_variable():
    flags = [flag for flag in serve.params if flag.name != "help"]
    assert [flag.envvar for flag in flags] == [f"STOKER_{flag.name.upper()}" for flag in flags]


def test_a_flag_beats_a_variable_which_beats_the_file(stoker):
    (stoker.folder / "etc").mkdir()
    config = stoker.folder / "etc" / "stoker.toml"
    config.write_text('auth = "none"\nkey-file = "my.key"\nlog_format = "text"\nbind = "[::1]:1"\n')
    stoker.env |= {"STOKER_CONFIG": str(config), "STOKER_LOG_FORMAT": "json"}
    stoker.serve()
    assert stoker.url.startswith("http://127.0.0.1:")
    assert get(stoker, "/v1/any/stacks").status_code == 200
    assert (config.parent / "my.key").exists()
    assert json.loads(eventually(stoker.log).splitlines()[0])["message"].startswith("Serving at")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('\nbnid = "x"', ':2: bnid: there is no such setting: did you mean "bind"?'),
        ("bind = 8004", ":1: bind: it must be a string"),
        ('bind = "nowhere"', ":1: bind: write HOST:PORT"),
        ('public-url = "http://[::1"', ":1: public-url: write a URL"),
        ('auth = "ldap"', ":1: auth: 'ldap' is not one of"),
        ("keep_events = -1", ":1: keep_events: -1.0 is not in the range"),
        ("keep_events = nan", ":1: keep_events: write a number of days"),
        ('allow_egress = "10.0.0.0/8"', "it must be a list of strings"),
        ('tls_cert = "none.pem"', "does not exist"),
        ("[server]", ":1: server: there is no such setting"),
        ("bind: here", "is not TOML: Expected '=' after a key"),
    ],
)
def test_a_mistake_in_the_file_is_named(stoker, text, said):
    (stoker.folder / "c.toml").write_text(text)
    assert said in stoker.run("serve", "--config", "c.toml", status=1).stderr


def test_tls_is_for_the_port_and_not_for_the_guests_socket(stoker):
    cert, key = stoker.folder / "cert.pem", stoker.folder / "key.pem"
    command = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=s -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(
        [*command.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    assert "and its key" in stoker.run("serve", "--tls-cert", cert, status=1).stderr
    stoker.serve("--tls-cert", cert, "--tls-key", key)
    trusting = ssl.create_default_context(cafile=cert)
    assert httpx.get(f"{stoker.url}/healthz", verify=trusting, trust_env=False).status_code == 200
    assert "CERTIFICATE_VERIFY_FAILED" in stoker.run("list", status=1).stderr
    stoker.run("list", env={"SSL_CERT_FILE": str(cert), "no_proxy": "*"})
    folder = os.open(stoker.home, os.O_PATH)
    with httpx.Client(
        transport=httpx.HTTPTransport(uds=f"/proc/self/fd/{folder}/signals.sock")
    ) as guest:
        assert guest.post("http://stoker/stoker/v1/signals/x").status_code == 401
    os.close(folder)


def test_a_request_can_be_followed_through_the_log_and_the_metrics(stoker):
    stoker.serve("--log-format", "json")
    made = stoker.http().post(
        "/stacks", json={"stack_name": "private", "template": template(VALUE)}
    )
    get(stoker, "/stoker/v1/metadata/x%0Ay?token=marker")
    eventually(lambda: "CREATE_COMPLETE" in stoker.log())
    lines = [json.loads(line) for line in stoker.log().splitlines()]
    its = [e for e in lines if e.get("request_id") == made.headers["x-openstack-request-id"]]
    assert {each.get("status") for each in its} == {201, None}
    assert {each.get("stack_id") for each in its} == {made.json()["stack"]["id"], None}
    assert "marker" not in stoker.log()

    text = get(stoker, "/metrics").text
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert samples["stoker_stacks", "converged"] == samples["stoker_servers",] == 1
    assert samples["stoker_operation_seconds_count", "CREATE", "COMPLETE"] == 1
    assert samples["stoker_request_seconds_count", "POST", "/v1/{project}/stacks", "201"] == 1
    assert "private" not in text


def test_while_the_database_is_down_the_server_is_alive_and_not_ready(stoker, postgres):
    stoker.serve("--db", postgres.new_database())
    stack = HeatStack(stoker.http(), VALUE)
    assert get(stoker, "/readyz").status_code == 200
    postgres.stop()
    try:
        assert [get(stoker, p).status_code for p in ("/healthz", "/readyz")] == [200, 503]
        assert "stoker_database_up 0" in get(stoker, "/metrics").text
        assert "database is out of reach" in stoker.run("list", status=1).stderr
    finally:
        postgres.start()
    eventually(lambda: get(stoker, "/readyz").status_code == 200)
    stoker.run("down", stack.name)


def test_up_waits_out_a_restart_of_the_database(stoker, postgres):
    stoker.serve("--db", postgres.new_database())
    delay = stoker.write(
        "t.yaml", "resources: {d: {type: OS::Heat::Delay, properties: {min_wait: 3}}}"
    )
    with ThreadPoolExecutor(1) as pool:
        up = pool.submit(stoker.run, "up", "s", delay)
        eventually(lambda: stoker.http().get("/stacks").json()["stacks"])
        postgres.stop("immediate")
        time.sleep(1.5)
        postgres.start()
        assert "s is CREATE_COMPLETE" in up.result().stderr


def test_a_database_that_cannot_be_opened_is_named_without_its_password(stoker):
    url = "postgresql://stoker:marker@127.0.0.1:1/db?password=marker"
    said = stoker.run("serve", "--bind", "127.0.0.1:0", "--db", url, status=1).stderr
    assert "127.0.0.1:1/db cannot be used" in said and "marker" not in said


def test_two_servers_cannot_share_an_sqlite_file(stoker):
    stoker.serve()
    flags = [
        "--db",
        f"sqlite:///{stoker.home}/stoker.db",
        "--key-file",
        stoker.home / "encryption.key",
    ]
    elsewhere = {"STOKER_HOME": str(stoker.folder / "other")}
    said = stoker.run("serve", "--bind", "127.0.0.1:0", *flags, env=elsewhere, status=1).stderr
    assert "use PostgreSQL" in said
    HeatStack(stoker.http(), VALUE)


def test_a_full_disk_is_named_and_work_goes_on_when_there_is_room(stoker):
    (disk := stoker.folder / "disk").mkdir()
    mount = f'mount -t tmpfs -o size=8m none {disk} && exec "$@"'
    stoker.program = ["unshare", "-Urm", "sh", "-c", mount, "sh", BIN / "stoker"]
    stoker.serve("--db", f"sqlite:///{disk}/db")
    delay = "resources: {d: {type: OS::Heat::Delay, properties: {min_wait: 2}}}"
    stack = HeatStack(stoker.http(), delay, "PROGRESS")
    filler = Path(f"/proc/{stoker.process.pid}/root{disk}/filler")
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(2**24))
    body = {"stack_name": "refused", "template": template(f"description: {'x' * 2**22}")}
    refused = stoker.http().post("/stacks", json=body)
    assert refused.status_code == 503 and "no room left" in refused.text
    with pytest.raises(AssertionError):
        eventually(lambda: "PROGRESS" not in stack.get()["stack"]["stack_status"], seconds=4)
    filler.unlink()
    stack.wait("CREATE_COMPLETE")
    assert [each["name"] for each in stoker.json("list")] == [stack.name]
    assert "Traceback" not in stoker.log()


def test_text_that_postgresql_cannot_hold_is_refused_or_does_no_harm(stoker, postgres):
    http, long = stoker.serve("--db", postgres.new_database()).http(), os.urandom(3000).hex()
    empty = {"stack_name": "s", "template": template("{}")}
    for name in ("a\0b", long):
        body = empty | {
            "template": template("{}") | {"resources": {name: {"type": "OS::Heat::None"}}}
        }
        assert "a resource's name" in http.post("/stacks", json=body).json()["error"]["message"]
    assert stoker.http(long).post("/stacks", json=empty).status_code == 400
    resources = f"""
    resources:
      parts: {{type: OS::Heat::MultipartMime, properties: {{parts: [config: "a\\0b"]}}}}
      config: {{type: OS::Heat::SoftwareConfig, properties: {{config: text}}}}
      run:
        type: OS::Heat::SoftwareDeployment
        properties:
          {{config: {{get_resource: config}}, server: s{long}, signal_transport: NO_SIGNAL}}
    """
    HeatStack(http, resources, "CREATE_COMPLETE")
