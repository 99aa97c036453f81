"""Nova's back end: its own fake, except that some images boot a real guest."""

from typing import Any, ClassVar

from nova import exception
from nova.api.metadata.base import InstanceMetadata
from nova.compute import task_states
from nova.virt import configdrive, fake

from ..guests.container import Container
from ..layout import Cloud
from ..seed import connect

PORTS = "image_testcloud_guest_ports"
"""How Nova keeps the image's property that asks for a guest, and lists the ports it may reach."""
FAULT = "testcloud_image"
"""Imaging a server fails if its metadata has this key with the value "fail"."""


class Driver(fake.FakeDriverWithoutFakeNodes):
    cloud: ClassVar[Cloud]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.guests: dict[str, Container] = {}
        self.snapshots = self.cloud.home("nova") / "snapshots"

    def spawn(
        self,
        context: Any,
        instance: Any,
        image_meta: Any,
        injected_files: Any,
        admin_password: Any,
        allocations: Any,
        network_info: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        given = (image_meta, injected_files, admin_password, allocations, network_info)
        super().spawn(context, instance, *given, *args, **kwargs)
        if PORTS not in instance.system_metadata:
            return
        ports = [int(port) for port in instance.system_metadata[PORTS].split()]
        macs = [interface["address"] for interface in network_info or ()]
        guest = self.guests[instance.uuid] = Container(self.cloud, instance.uuid, ports, macs)
        snapshot = self.snapshots / instance.image_ref
        guest.create(snapshot if snapshot.is_dir() else None)
        metadata = InstanceMetadata(
            instance,
            content=injected_files,
            extra_md={"admin_pass": admin_password} if admin_password else {},
            network_info=network_info,
        )
        # A container cannot mount a drive, so it gets the files that Nova would pack into one.
        with configdrive.ConfigDriveBuilder(instance_md=metadata) as drive:
            drive._write_md_files(str(guest.config_drive))
        guest.start()

    def power_on(self, context: Any, instance: Any, *args: Any, **kwargs: Any) -> None:
        """The fake's reboot comes here too."""
        super().power_on(context, instance, *args, **kwargs)
        if guest := self.guests.get(instance.uuid):
            guest.start()

    def power_off(self, instance: Any, *args: Any, **kwargs: Any) -> None:
        super().power_off(instance, *args, **kwargs)
        if guest := self.guests.get(instance.uuid):
            guest.stop()

    def destroy(self, context: Any, instance: Any, *args: Any, **kwargs: Any) -> None:
        super().destroy(context, instance, *args, **kwargs)
        if guest := self.guests.pop(instance.uuid, None):
            guest.destroy()

    def snapshot(self, context: Any, instance: Any, image_id: str, update_task_state: Any) -> None:
        """The disk stays on this host, and Glance gets a placeholder."""
        update_task_state(task_state=task_states.IMAGE_PENDING_UPLOAD)
        if instance.metadata.get(FAULT) == "fail":
            raise exception.NovaException("the disk cannot be read")
        if guest := self.guests.get(instance.uuid):
            guest.snapshot(self.snapshots / image_id)
        update_task_state(
            task_state=task_states.IMAGE_UPLOADING, expected_state=task_states.IMAGE_PENDING_UPLOAD
        )
        # Nova's own client uploads in chunks, after which our web server fails the next request.
        glance = connect(self.cloud, "admin").image
        glance.update_image(image_id, disk_format="raw", container_format="bare")
        headers = {"Content-Type": "application/octet-stream"}
        glance.put(f"/images/{image_id}/file", data=b"0", headers=headers).raise_for_status()

    def get_console_output(self, context: Any, instance: Any) -> bytes | str:
        guest = self.guests.get(instance.uuid)
        return guest.console() if guest else super().get_console_output(context, instance)
