"""The calls that save disks and bring them back. The test cloud's disks hold no data."""

import pytest
import requests

from stoker.engine.runtime.errors import Refused
from stoker.engine.service import snapshots
from stoker.hot.diagnostics import Invalid
from tests.support.heat import template
from tests.support.server import eventually
from tests.testcloud.wire import answer

PAIR = """
parameters:
  size: {type: number, default: 1}
  policy: {type: string, default: Delete}
  fault: {type: string, default: none}
  script: {type: string, default: "#!/bin/sh"}
resources:
  server:
    type: OS::Nova::Server
    deletion_policy: {get_param: policy}
    properties:
      image: tiny
      flavor: m1.tiny
      networks: [{network: private}]
      metadata: {testcloud_image: {get_param: fault}}
      user_data: {get_param: script}
      user_data_update_policy: REBUILD
  volume:
    type: OS::Cinder::Volume
    deletion_policy: {get_param: policy}
    properties: {size: {get_param: size}, metadata: {testcloud_backup: {get_param: fault}}}
  mount:
    type: OS::Cinder::VolumeAttachment
    properties: {instance_uuid: {get_resource: server}, volume_id: {get_resource: volume}}
"""
FROM_A_VOLUME = """
resources:
  root: {type: OS::Cinder::Volume, properties: {size: 1, image: tiny}}
  server:
    type: OS::Nova::Server
    properties:
      flavor: m1.tiny
      networks: [{network: private}]
      block_device_mapping_v2: [{volume_id: {get_resource: root}}]
"""
MADE_BY_NOVA = "image: tiny, volume_size: 1, delete_on_termination: true"
SAVING = r"POST .*(/backups|/servers/.*/action)$"


def given(**parameters):
    return f"parameters: {parameters}"


def saved(cloud):
    """The ids of the project's images, and of its backups."""
    lists = cloud.list("image images", owner=cloud.id), cloud.list("block_storage backups")
    return tuple([each["id"] for each in listed] for listed in lists)


def real(engine, cloud, name):
    where = "compute servers" if name == "server" else "block_storage volumes"
    return cloud.get(f"{where}/{engine.instance(name).physical_id}")


def take(engine, ends="COMPLETE"):
    snapshot = snapshots.take(engine.requests, engine.stack, None, {}).document.id
    engine.wait(f"SNAPSHOT_{ends}")
    return snapshot


def restore(engine, snapshot):
    snapshots.restore(engine.requests, engine.stack, snapshot)
    engine.wait("RESTORE_COMPLETE")


def test_a_restore_rebuilds_the_server_and_overwrites_the_attached_volume(engine, cloud):
    engine.up(PAIR)
    before = {name: real(engine, cloud, name) for name in ("server", "volume")}
    snapshot = take(engine)
    (image,), (backup,) = saved(cloud)
    for times in (1, 2):
        restore(engine, snapshot)
        assert len(cloud.wire.matching(f"POST .*/backups/{backup}/restore")) == times
    server, volume = real(engine, cloud, "server"), real(engine, cloud, "volume")
    done = cloud.get(f"compute servers/{server['id']}/os-instance-actions")
    order = ["detach_volume", "attach_volume", "rebuild"]
    assert [each["action"] for each in done][::-1][-6:] == order * 2
    assert (server["id"], server["image"]["id"]) == (before["server"]["id"], image)
    assert (volume["id"], volume["status"]) == (before["volume"]["id"], "in-use")

    snapshots.delete(engine.requests, engine.stack, snapshot)
    engine.until(lambda: not snapshots.listed(engine.requests, engine.stack))
    assert saved(cloud) == ([], [])
    engine.look()
    cloud.wire.seen.clear()
    engine.up(PAIR)
    assert cloud.wire.writes == []
    engine.up(PAIR, given(script="#!/bin/bash"))
    assert real(engine, cloud, "server")["image"] == before["server"]["image"]


def test_a_restore_makes_anew_a_server_that_is_gone_and_a_volume_that_has_grown(engine, cloud):
    engine.up(PAIR)
    snapshot = take(engine)
    (image,), (backup,) = saved(cloud)
    engine.up(PAIR, given(size=2))
    cloud.do("DELETE", where := f"compute servers/{engine.instance('server').physical_id}")
    eventually(lambda: cloud.get(where) is None)
    restore(engine, snapshot)
    server, volume = real(engine, cloud, "server"), real(engine, cloud, "volume")
    assert (server["image"]["id"], volume["metadata"]["src_backup_id"]) == (image, backup)
    assert (volume["size"], volume["attachments"][0]["server_id"]) == (1, server["id"])
    engine.look()
    engine.down()
    assert saved(cloud) == ([], [])


def test_a_server_that_boots_from_a_volume_comes_back_with_that_volume(engine, cloud):
    engine.up(FROM_A_VOLUME)
    restore(engine, take(engine))
    images, (backup,) = saved(cloud)
    root, server = real(engine, cloud, "root"), real(engine, cloud, "server")
    assert (images, root["metadata"]["src_backup_id"]) == ([], backup)
    assert root["attachments"][0]["server_id"] == server["id"]
    assert engine.stack.reason == "Stack RESTORE completed successfully"


def test_a_root_volume_that_nova_makes_is_backed_up_and_a_new_server_boots_from_it(engine, cloud):
    engine.up(FROM_A_VOLUME.replace("volume_id: {get_resource: root}", MADE_BY_NOVA))
    snapshot, before = take(engine), cloud.census()
    cloud.wire.on(r"POST .*/servers$", lambda request, send: answer(request, 400))
    snapshots.restore(engine.requests, engine.stack, snapshot)
    engine.wait("RESTORE_FAILED")
    cloud.wire.rules.clear()
    restore(engine, snapshot)
    (root,) = real(engine, cloud, "server")["os-extended-volumes:volumes_attached"]
    backup = cloud.get(f"block_storage volumes/{root['id']}")["metadata"]["src_backup_id"]
    assert backup in saved(cloud)[1] and root["delete_on_termination"]
    eventually(lambda: len(cloud.census()) == len(before), pause=1)
    engine.look()
    engine.down()
    eventually(lambda: not cloud.list("block_storage volumes"))


def test_a_disk_that_would_not_be_saved_is_refused_by_name(engine, cloud):
    source = FROM_A_VOLUME.replace("root}}]", f"root}}}}, {{{MADE_BY_NOVA}, boot_index: -1}}]")
    with pytest.raises(Invalid, match=r"block_device_mapping_v2.1 is a volume that Nova makes"):
        engine.up(source + "    deletion_policy: Snapshot\n")
    engine.up(source)
    with pytest.raises(Refused, match=r"server: block_device_mapping_v2.1 is a volume that Nova"):
        take(engine)
    engine.down()

    doomed = FROM_A_VOLUME.replace("root}}]", "root}, delete_on_termination: true}]")
    engine.up(doomed)
    engine.up(doomed.replace("Volume,", "Volume, deletion_policy: Snapshot,"))
    engine.requests.delete(engine.stack)
    engine.wait("DELETE_FAILED")
    assert "would have Nova delete it unsaved" in engine.stack.reason
    assert real(engine, cloud, "root")["status"] == "in-use"
    engine.up(doomed)


def test_what_the_cloud_cannot_save_fails_the_snapshot_and_is_not_deleted(engine, cloud):
    engine.up(PAIR, given(fault="fail", policy="Snapshot"))
    take(engine, "FAILED")
    assert "server: Nova could not image the server" in engine.stack.reason
    assert "the backup store is full" in engine.stack.reason
    engine.requests.delete(engine.stack)
    engine.wait("DELETE_FAILED")
    assert "could not be saved, so it is not deleted" in engine.stack.reason
    engine.until(lambda: not engine.waits())
    ids = [real(engine, cloud, name)["id"] for name in ("server", "volume")]
    engine.up(PAIR)
    assert [real(engine, cloud, name)["id"] for name in ("server", "volume")] == ids
    engine.down()
    assert saved(cloud) == ([], [])


def test_a_delete_saves_each_disk_once_though_answers_are_lost_and_they_come_back(engine, cloud):
    def lost(request, send):
        send()
        raise requests.ConnectionError

    engine.up(PAIR, given(policy="Snapshot"))
    cloud.wire.first(1, r"POST .*/backups$", lambda r, send: (send(), answer(r, 504))[1])
    cloud.wire.first(1, r"POST .*/servers/.*/action$", lost)
    engine.down()
    (image,), (backup,) = saved(cloud)
    told = " ".join(reason for _, _, reason in engine.events())
    assert f"`image: {image}`" in told and f"`backup_id: {backup}`" in told
    assert len(cloud.wire.matching(SAVING)) == 2

    source = PAIR.replace("image: tiny", f"image: {image}")
    engine.up(source.replace("size: {get_param: size}", f"backup_id: {backup}"))
    assert real(engine, cloud, "server")["image"]["id"] == image
    assert real(engine, cloud, "volume")["metadata"]["src_backup_id"] == backup
    engine.down()
    assert saved(cloud) == ([image], [backup])
    cloud.do("DELETE", f"image images/{image}")
    cloud.do("DELETE", f"block_storage backups/{backup}")


def test_a_kill_while_disks_are_saved_doubles_nothing_and_heats_api_names_them(
    server, project, stack
):
    stack.up(template(PAIR))
    heat, url = server.http(), f"/stacks/{stack.name}/{stack.id}/snapshots"
    snapshot = heat.post(url, json={"name": "one"}).json()
    assert snapshot["status"] == "IN_PROGRESS"
    eventually(lambda: any(saved(project)), pause=0)
    server.kill()
    server.serve()
    stack.wait("SNAPSHOT_COMPLETE")
    shown = heat.get(f"{url}/{snapshot['id']}").json()["snapshot"]
    data = {name: each["resource_data"] for name, each in shown["data"]["resources"].items()}
    assert saved(project) == ([data["server"]["snapshot_image_id"]], [data["volume"]["backup_id"]])
    assert heat.delete(f"{url}/{snapshot['id']}").status_code == 204
    server.kill()
    server.serve()
    eventually(lambda: heat.get(url).json()["snapshots"] == [])
    assert saved(project) == ([], [])


def test_an_aws_instance_is_saved_and_made_anew_from_its_image(engine, cloud):
    instance = "{type: AWS::EC2::Instance, properties: {ImageId: tiny, InstanceType: m1.tiny}}"
    engine.up(f"resources: {{server: {instance}}}")
    snapshot = take(engine)
    (image,), _ = saved(cloud)
    restore(engine, snapshot)
    assert (
        cloud.get(f"compute servers/{engine.instance('server').physical_id}")["image"]["id"]
        == image
    )
    engine.look()
    engine.down()
    assert saved(cloud) == ([], [])
