"""Cinder's backup store."""

from pathlib import Path
from typing import Any

from cinder import exception
from cinder.backup import driver, manager
from oslo_config import cfg

FAULT = "testcloud_backup"
"""The backup of a volume fails if its metadata has this key with the value "fail"."""


class MetadataBackupDriver(driver.BackupDriver):
    """Volumes have no data, so it keeps only their metadata, which real drivers restore too."""

    def backup(self, backup: Any, volume_file: Any, backup_metadata: bool = False) -> None:
        if self.db.volume_metadata_get(self.context, backup.volume_id).get(FAULT) == "fail":
            raise exception.BackupDriverException(reason="the backup store is full")
        path_of(backup).parent.mkdir(exist_ok=True)
        path_of(backup).write_text(self.get_metadata(backup.volume_id))

    def restore(self, backup: Any, volume_id: str, volume_file: Any, volume_is_new: bool) -> None:
        self.put_metadata(volume_id, path_of(backup).read_text())

    def delete_backup(self, backup: Any) -> None:
        path_of(backup).unlink(missing_ok=True)


def path_of(backup: Any) -> Path:
    return Path(cfg.CONF.state_path) / "backups" / backup.id


def attach_nothing() -> None:
    """The backup service would attach each volume to this machine, as root, to copy it."""
    manager.volume_utils.brick_get_connector_properties = lambda *args, **kwargs: {}
    manager.BackupManager._attach_device = lambda *args, **kwargs: {"device": {"path": None}}
    manager.BackupManager._detach_device = lambda *args, **kwargs: None
