import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stoker.cli.logs import new_part


@given(st.lists(st.integers(0, 5), max_size=12), st.integers(6, 20))
def test_following_a_logs_end_prints_each_line_once(growth, window):
    lines, shown, printed = [], "", ""
    for more in growth:
        lines += [f"line {len(lines) + n}\n" for n in range(more)]
        now = "".join(lines)[-window * 8 :]
        printed, shown = printed + new_part(shown, now), now
    assert printed == "".join(lines)


def test_a_log_that_starts_afresh_is_printed_whole():
    assert new_part("booting\nold\n", "booting\nnew\n") == "booting\nnew\n"


@pytest.mark.parametrize("setting", ["on", "10.0.0.1/8", "internet,10.0.0.0/8", "2001:db8::/32"])
def test_a_wrong_way_out_is_refused_with_its_line(stoker, setting):
    stoker.home.mkdir()
    (stoker.home / "config.toml").write_text(f'\nlocal_egress = "{setting}"\n')
    said = stoker.run("serve", status=1).stderr
    assert "config.toml:2: local_egress" in said and "write off, internet, or IPv4" in said
    (stoker.home / "config.toml").unlink()


def test_autostart_writes_a_unit_that_systemd_takes_and_leaves_anothers_alone(stoker):
    odd = 'a "100%" \\ $odd é\nvalue'
    stoker.env |= {"XDG_CONFIG_HOME": str(stoker.folder), "STOKER_LOG_LEVEL": odd}
    units = stoker.folder / "systemd/user"
    assert "does not start" in stoker.run("autostart").stderr
    for _ in range(2):
        assert "starts at login" in stoker.run("autostart", "on").stderr
    verify = ["systemd-analyze", "verify", units / "default.target.wants/stoker.service"]
    read = subprocess.run(
        verify, env=os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}, capture_output=True, text=True
    )
    assert read.returncode == 0, read.stderr
    assert f"Environment: STOKER_LOG_LEVEL={odd}\n" in read.stdout
    assert f"Environment: STOKER_HOME={stoker.home}\n" in read.stdout
    stoker.run("autostart", "off")
    assert [path.name for path in units.rglob("*")] == ["default.target.wants"]
    (units / "stoker.service").write_text("[Unit]\n")
    assert "left alone" in stoker.run("autostart", "off", status=1).stderr
    del stoker.env["STOKER_LOG_LEVEL"]
