import pytest

from stoker.plugin import Failure


def test_a_volume_outlives_its_server_and_is_out_of_its_sight_once_detached(rig):
    volume, first, second = rig.create("Volume", size=1), rig.server(), rig.server()
    attachment = rig.create("VolumeAttachment", volume_id=volume.id, instance_uuid=first.id)
    first.out("echo kept >/mnt/vdb/file")
    with pytest.raises(Failure, match="attached already"):
        rig.create("VolumeAttachment", volume_id=volume.id, instance_uuid=second.id)
    with pytest.raises(Failure, match="in use"):
        volume.do("delete")
    attachment.update(instance_uuid=second.id, mountpoint="/dev/vdc")
    assert (first.out("ls /mnt/vdb"), second.out("cat /mnt/vdc/file")) == ("", "kept")

    second.update(
        image="other", user_data="#!/bin/sh\ncat /mnt/vdc/file", user_data_update_policy="REBUILD"
    )
    assert "kept" in second.booted().log()
    second.do("delete")
    (folder,) = rig.settings.state_dir.glob("volumes/*")
    assert (folder / "file").read_text() == "kept\n"
    volume.do("delete")
    assert not folder.exists()


def test_a_link_in_the_server_leads_a_mount_nowhere_else(rig, tmp_path):
    volume, server = rig.create("Volume", size=1), rig.server()
    (outside := tmp_path / "outside").mkdir()
    server.out(f"mkdir -p '{outside}' && ln -s '{outside}' /mnt/vdb")
    with pytest.raises(Failure, match="cannot mount at /mnt/vdb"):
        rig.create("Attached", source=volume.id, target=server.id)
    server.out(f"rm -r /mnt && ln -s '{outside}' /mnt")
    rig.made[-1].do("delete")
    rig.create("Attached", source=volume.id, target=server.id)
    server.out("touch /mnt/vdb/file")
    assert list(outside.iterdir()) == []
    assert len(list(rig.settings.state_dir.glob("volumes/*/file"))) == 1


def test_a_plan_marks_what_is_simulated_and_the_rest_is_refused_by_name(stoker):
    stoker.write(
        "t.yaml", "resources: {g: {type: OS::Nova::ServerGroup}, n: {type: OS::Neutron::Net}}"
    )
    assert stoker.run("plan", "s", "t.yaml").stdout.count("simulated: it is a record") == 1
    stoker.write("t.yaml", "resources: {r: {type: OS::Keystone::Role}}")
    assert (
        "(OS::Keystone::Role) is not supported by this cloud"
        in stoker.run("up", "s", "t.yaml", status=1).stderr
    )
    assert "warning" not in stoker.run("validate", "t.yaml", "--cloud", "real").stderr
