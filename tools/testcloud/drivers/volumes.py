"""Cinder's back end."""

from typing import Any

from cinder.volume import driver


class NullVolumeDriver(driver.VolumeDriver):
    """Volumes without data. Cinder's own fake imports its unit test suite."""

    def succeed(self, *args: Any, **kwargs: Any) -> None:
        pass

    check_for_setup_error = create_volume = delete_volume = extend_volume = succeed
    create_snapshot = delete_snapshot = succeed
    create_volume_from_snapshot = create_cloned_volume = succeed
    ensure_export = create_export = remove_export = terminate_connection = succeed

    def clone_image(self, *args: Any, **kwargs: Any) -> tuple[None, bool]:
        return None, True

    def retype(self, *args: Any, **kwargs: Any) -> bool:
        return True

    def initialize_connection(self, volume: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {"driver_volume_type": "fake", "data": {"volume_id": volume.id}}

    def get_volume_stats(self, refresh: bool = False) -> dict[str, Any]:
        return {
            "volume_backend_name": "null",
            "vendor_name": "testcloud",
            "driver_version": "1",
            "storage_protocol": "fake",
            "total_capacity_gb": 1_000_000,
            "free_capacity_gb": 1_000_000,
            "reserved_percentage": 0,
            "multiattach": True,
        }
