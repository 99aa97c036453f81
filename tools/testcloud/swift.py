"""Swift: a proxy and one storage node in one process, with no cache and no background daemons."""

import logging
from typing import Any

from .layout import HOST, SWIFT_PORT_OFFSETS, Cloud

PIPELINE = "catch_errors gatekeeper tempurl authtoken keystoneauth versioned_writes proxy"


def config(cloud: Cloud, login: dict[str, object]) -> dict[str, dict[str, object]]:
    """One file holds Swift's own settings, and the Paste application of each server."""
    home = cloud.home("swift")
    return {
        "DEFAULT": {"swift_dir": home, "devices": home, "mount_check": False},
        "swift-hash": {"swift_hash_path_suffix": "testcloud"},
        "pipeline:main": {"pipeline": PIPELINE},
        "app:proxy": {"use": "egg:swift#proxy", "account_autocreate": True},
        **{f"app:{kind}": {"use": f"egg:swift#{kind}"} for kind in SWIFT_PORT_OFFSETS},
        **{f"filter:{n}": {"use": f"egg:swift#{n}"} for n in ("catch_errors", "gatekeeper")},
        "filter:tempurl": {"use": "egg:swift#tempurl"},
        "filter:keystoneauth": {"use": "egg:swift#keystoneauth", "operator_roles": "admin,member"},
        "filter:versioned_writes": {
            "use": "egg:swift#versioned_writes",
            "allow_versioned_writes": True,
        },
        "filter:authtoken": {
            "paste.filter_factory": "keystonemiddleware.auth_token:filter_factory",
            "www_authenticate_uri": cloud.url("keystone"),
            "delay_auth_decision": True,  # or no temporary URL would work
            **login,
        },
    }


def build_rings(cloud: Cloud) -> None:
    from swift.common.ring import RingBuilder

    (cloud.home("swift") / "disk").mkdir(exist_ok=True)
    for kind, offset in SWIFT_PORT_OFFSETS.items():
        builder = RingBuilder(part_power=4, replicas=1, min_part_hours=0)
        place = {"ip": HOST, "port": cloud.base_port + offset, "device": "disk"}
        builder.add_dev({"id": 0, "region": 1, "zone": 1, "weight": 1, **place})
        builder.rebalance()
        builder.get_ring().save(str(cloud.home("swift") / f"{kind}.ring.gz"))


def serve(cloud: Cloud) -> None:
    import eventlet.wsgi
    from paste import deploy
    from swift.common import storage_policy, utils, wsgi
    from swift.common.http_protocol import SwiftHttpProtocol
    from swift.common.utils import logs

    def listen(port: int, application: Any) -> Any:
        options = {"protocol": SwiftHttpProtocol, "log_output": False}
        socket = eventlet.listen((HOST, port))
        return eventlet.spawn(eventlet.wsgi.server, socket, application, **options)

    logs.ThreadSafeSysLogHandler = lambda **_: logging.StreamHandler()  # into the cloud's own log
    utils.eventlet_monkey_patch()
    utils.set_swift_dir(str(cloud.home("swift")))
    storage_policy.reload_storage_policies()
    conf = str(cloud.conf("swift"))
    for kind, offset in SWIFT_PORT_OFFSETS.items():
        listen(cloud.base_port + offset, deploy.loadapp(f"config:{conf}", name=kind))
    listen(cloud.port("swift"), wsgi.loadapp(conf)).wait()
