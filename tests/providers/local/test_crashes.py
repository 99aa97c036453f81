import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from stoker.plugin import Gone
from tests.providers.local.rig import WEB, Rig, alive, eventually, fetch


def web_server(rig, **given):
    port = rig.create("Port", network="any", security_groups=["web"])
    floating = rig.create("FloatingIP", floating_network="public", port_id=port.id)
    server = rig.server(name="web", networks=[{"port": port.id}], **{"user_data": WEB} | given)
    return server, floating


@pytest.mark.parametrize(
    ("kind", "given"),
    [
        ("Server", {"image": "any", "flavor": "any"}),
        ("KeyPair", {"name": "key", "type": "x509"}),
        ("Net", {}),
        ("Subnet", {"network": "net", "cidr": "10.0.0.0/24"}),
        ("Port", {"network": "net"}),
        ("Router", {}),
        ("RouterInterface", {"router": "router", "subnet": "subnet"}),
        ("SecurityGroup", {}),
        ("SecurityGroupRule", {"security_group": "default"}),
        ("FloatingIP", {"floating_network": "public"}),
    ],
)
def test_a_create_whose_answer_was_lost_is_found_and_not_made_twice(rig, kind, given):
    resource = rig.define(kind, **given)
    assert resource.kind.find(resource.ctx, resource.props) is None
    first = resource.do("create").id
    records = set(rig.cloud.ledger.read().by_id)
    resource.ctx.id = None
    rig.restart()
    resource.ctx.id = resource.kind.find(resource.ctx, resource.props)
    assert resource.do("create").id == first
    assert set(rig.cloud.ledger.read().by_id) == records
    assert set(resource.attributes) == set(resource.kind.attributes)
    assert resource.observe().error is None
    assert resource.do("delete").do("delete").observe() == Gone()


def test_servers_and_floating_ips_outlive_the_process_that_made_them(tmp_path):
    script = (
        "import os, pathlib, sys\n"
        "from tests.providers.local.test_crashes import *\n"
        "server, floating = web_server(Rig(pathlib.Path(sys.argv[1])))\n"
        "server.serving()\n"
        "eventually(lambda: forwarded(floating))\n"
        "print(floating.url(), flush=True)\n"
        "os.killpg(0, 9)"
    )
    try:
        maker = subprocess.run(
            [sys.executable, "-c", script, tmp_path],
            cwd=Path(__file__).parents[3],
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        assert maker.returncode == -signal.SIGKILL
        assert fetch(maker.stdout.strip()) == "web"
    finally:
        Rig(tmp_path).reboot()


def test_a_killed_server_is_seen_and_harms_no_other(rig):
    victim, other = rig.server(), rig.server()
    os.kill(victim["show"]["pid"], signal.SIGKILL)
    assert "not running" in eventually(lambda: victim.observe().stopped)
    assert other.observe().error is None
    assert "not running" in victim.run("true").stderr


def test_after_a_reboot_servers_are_down_and_everything_else_comes_back(rig):
    server, floating = web_server(rig)
    server.serving()
    rig.reboot()
    eventually(lambda: not alive(server["show"]["pid"]))
    assert "not running" in server.observe().stopped
    assert "not running" in floating.observe().stopped
    assert rig.keeper_pid() is None, "looking must start nothing"
    rig.restart()
    assert (floating.observe().error, floating.observe().stopped) == (None, None)
    server.do("delete")
    rig.server(**server.given | {"name": "new"}).serving()
    assert eventually(lambda: fetch(eventually(lambda: forwarded(floating)))) == "new"


def forwarded(floating):
    return floating.observe().attributes["show"]["forwarded_ports"] and floating.url()


def test_a_stack_can_be_deleted_straight_after_a_reboot(rig):
    web_server(rig)
    rig.reboot()
    rig.down()
    assert rig.keeper_pid() is None
    assert rig.cloud.ledger.read().by_id == {}


def test_resume_after_a_reboot_keeps_the_disk_and_runs_the_user_data_again(rig):
    config = "#cloud-config\nbootcmd: ['echo boot >>/runs']\nruncmd: ['echo once >>/runs']"
    server = rig.server(user_data=config).booted().do("suspend")
    rig.reboot()
    server.do("resume")
    eventually(lambda: server.log().count("boot finished") == 2)
    assert server.out("cat /runs").split() == ["boot", "once", "boot", "once"]


def test_a_disk_without_a_record_is_kept_until_its_server_is_deleted(rig, caplog):
    server, keeper = rig.server(), rig.keeper_pid()
    with rig.cloud.change() as records:
        records.by_id.clear()
    eventually(lambda: not alive(keeper) and not alive(server["show"]["pid"]))
    rig.restart()
    (disk,) = rig.settings.state_dir.glob("servers/*")
    assert f"{disk} is the disk of no known server" in caplog.text
    server.do("delete")
    assert not disk.exists()


def test_removing_the_state_folder_ends_its_servers(tmp_path):
    rig = Rig(tmp_path)
    pid = rig.server().booted()["show"]["pid"]
    shutil.rmtree(rig.settings.state_dir, ignore_errors=True)
    eventually(lambda: not alive(pid))
