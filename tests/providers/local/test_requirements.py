import os

import pytest

from stoker.plugin import Failure
from stoker.providers.local import programs, requirements
from stoker.providers.local.keeper.identity import spare_ids


def test_this_machine_meets_them_and_asking_leaves_nothing(rig):
    found = rig.cloud.requirements()
    # An ordinary user may have been given no cgroup and no ids, which only real images need.
    unmet = [each for each in found if not each.met]
    assert [each for each in unmet if os.geteuid() == 0 or not (each.optional and each.fix)] == []
    assert {"bubblewrap", "user namespaces", "overlayfs"} <= {each.name for each in found}
    assert list(rig.settings.state_dir.parent.iterdir()) == []


def test_a_create_fails_with_the_doctors_advice(rig, monkeypatch):
    monkeypatch.setitem(programs.PACKAGES, "a-missing-program", "its-package")
    (unmet,) = (each for each in rig.cloud.requirements() if not each.met)
    assert unmet.fix.endswith("apt-get install -y its-package")
    with pytest.raises(Failure, match=unmet.fix):
        rig.server()


def test_ubuntus_restriction_is_named(tmp_path):
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    fix = requirements.fix_for("user namespaces", tmp_path)
    assert fix.endswith("sysctl -w kernel.apparmor_restrict_unprivileged_userns=0")


@pytest.mark.parametrize(
    ("uid_map", "end"),
    [("0 0 4294967295", 2**31), ("0 100000 65536", 65534), ("0 1000 1\n1 100000 65536", 65534)],
)
def test_a_servers_ids_exist_and_are_never_the_machines_own(uid_map, end):
    identity = spare_ids(uid_map)
    assert 30_000 < identity.first < identity.first + identity.count - 1 <= end
