import json
import os
import pty
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from stoker.plugin import Failure
from stoker.providers.local.disks import LOG_BYTES
from tests.providers.local.rig import WEB, alive, eventually

MULTIPART = """\
Content-Type: multipart/mixed; boundary="b"
MIME-Version: 1.0

--b
Content-Type: text/plain

#!/bin/sh
cat "/opt/it's here/file" >>/order
exit 3
--b
Content-Type: text/cloud-config

packages: [nginx]
runcmd:
  - [sh, -c, 'echo "run $0" >>/order', "a b"]
  - echo line >>/order
write_files:
  - {path: "/opt/it's here/file", content: c2NyaXB0Cg==, encoding: b64, permissions: '0600'}
bootcmd:
  - test -e /opt/it* || echo boot >>/order
--b
Content-Type: text/x-include-url

http://example.test/
--b--
"""


def test_user_data_runs_in_cloud_inits_order_and_what_is_skipped_is_named(rig):
    config_id = str(uuid.uuid4())
    rig.services.configs[config_id] = {"config": MULTIPART}
    server = rig.server(user_data=config_id).booted()
    assert server.out("cat /order").splitlines() == ["boot", "script", "run a b", "line"]
    assert server.out("stat -c %a /opt/it*/file") == "600"
    assert "part-001 failed with status 3" in server.log()
    assert '"packages"' in rig.notes
    assert "x-include-url" in rig.notes


def test_a_server_sees_and_changes_nothing_of_the_machine(rig):
    one, other = rig.server(name="One.Two"), rig.server()
    marker = f"/usr/share/doc/{uuid.uuid4()}"
    assert one.booted().out(f"echo x >{marker} && sudo id -u && hostname").split() == [
        "0",
        "one-two",
    ]
    assert not Path(marker).exists()
    assert other.run(f"test -e {marker}").returncode == 1
    assert one.out("find /home /root /tmp /etc/shadow -mindepth 1 2>/dev/null; true") == ""
    assert one.run(f"test -e /proc/{os.getpid()}/cmdline").returncode == 1
    assert one.out("env | grep -c PYTEST; true") == "0"
    assert one.run("test -w /proc/sys/kernel/core_pattern").returncode == 1
    for change in ("nft flush ruleset", "ip link set eth0 down"):
        assert "not permitted" in one.run(change).stderr
    assert Path(f"/proc/{one['show']['pid']}").stat().st_uid != 0


def test_a_server_knows_its_metadata_and_its_key(rig):
    pair = rig.create("KeyPair", name="mine", save_private_key=True)
    assert (pair.id, pair["private_key"][:10]) == ("mine", "-----BEGIN")
    server = rig.server(key_name=pair.id, metadata={"a": 1}, personality={"/etc/motd": "hi"})
    assert server.booted().out("cat /root/.ssh/authorized_keys") == pair["public_key"]
    assert server.out("cat /etc/motd") == "hi"
    server.update(metadata={"a": "two"})
    assert json.loads(server.out("cat /run/stoker/meta_data.json"))["meta"] == {"a": "two"}
    assert server["networks"]["private"] == [server["first_address"]]
    assert set(server.attributes) == set(server.kind.attributes)


def test_exec_passes_streams_and_status_and_does_not_wait_for_background_jobs(rig):
    server = rig.server()
    done = server.run("sleep 100 & cat; echo oops >/dev/stderr; exit 7", stdin="x" * 300_000)
    assert (done.returncode, len(done.stdout), done.stderr) == (7, 300_000, "oops\n")
    assert subprocess.run(server.command("no-such-program"), input=b"").returncode == 127


def test_exec_on_a_terminal_gets_a_terminal_of_its_own(rig):
    master, slave = pty.openpty()
    command = rig.server().command("sh", "-c", "read word </dev/tty; test -t 1 && echo got-$word")
    with subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave) as client:
        os.write(master, b"hello\n")
        assert client.wait(30) == 0
    assert b"got-hello" in os.read(master, 1000)
    os.close(master)
    os.close(slave)


def test_a_command_ends_with_its_client(rig):
    server = rig.server()
    command = server.command("sh", "-c", "echo started; exec sleep 321")
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as client:
        client.stdout.readline()
        client.kill()
    eventually(lambda: server.run("grep -qx sleep /proc/[0-9]*/comm").returncode != 0)


def test_the_log_is_bounded_and_keeps_the_end(rig):
    server = rig.server(user_data="#!/bin/sh\nseq 400000\nprintf '\\033[31mlast\\n'").booted()
    assert server.log().endswith("400000\nlast\nstoker: boot finished\n")
    logs = rig.settings.state_dir.glob("servers/*/boot.log*")
    assert sum(path.stat().st_size for path in logs) < 3 * LOG_BYTES


def test_a_rebuild_wipes_the_disk_and_a_resize_does_not(rig):
    server = rig.server(user_data="#!/bin/sh\necho ran >>/runs").booted()
    address = server["first_address"]
    server.out("touch /mine")
    server.update(
        flavor="larger", user_data="#!/bin/sh\necho new >>/runs", user_data_update_policy="IGNORE"
    )
    assert server.out("ls /mine; cat /runs").split() == ["/mine", "ran"]
    server.update(image="newer")
    assert server.booted().out("test ! -e /mine && cat /runs") == "new"
    assert server["first_address"] == address


def test_suspend_stops_the_processes_and_resume_continues_them(rig):
    one, other = rig.server(name="one", user_data=WEB), rig.server()
    one.serving().do("suspend")
    assert one["show"]["status"] == "SUSPENDED"
    assert other.get(one["first_address"]) == ""
    with pytest.raises(Failure, match="suspended"):
        rig.cloud.run(one.id, ["true"])
    one.do("resume")
    assert other.get(one["first_address"], 10) == "one"


def test_servers_made_at_once_get_distinct_addresses_and_delete_ends_all_they_ran(rig):
    script = "#!/bin/sh\nmkdir -p /a/b; chmod 0 /a/b /a; setsid sleep 1000 &"
    with ThreadPoolExecutor(8) as pool:
        servers = list(pool.map(lambda _: rig.server(user_data=script).booted(), range(8)))
        assert len({server["first_address"] for server in servers}) == 8
        assert rig.notes.count('made the network "private"') == 1
        namespaces = {Path(f"/proc/{each['show']['pid']}/ns/pid").readlink() for each in servers}
        inside = [pid for pid, namespace in processes() if namespace in namespaces]
        assert len(inside) >= 16
        list(pool.map(lambda server: server.do("delete"), servers))
    assert not any(map(alive, inside))
    assert rig.keeper_pid() is None


def processes():
    for path in Path("/proc").glob("[0-9]*"):
        try:
            yield int(path.name), (path / "ns/pid").readlink()
        except OSError:
            continue
