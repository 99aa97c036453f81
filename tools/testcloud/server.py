"""Serve one project: its API, and in the same process the services behind it.

OpenStack is imported inside the functions, because each process loads only one
project, and most projects care about the order of their imports.
"""

import functools
import importlib
import signal
import sys
import threading
import time
import types
from collections.abc import Callable
from typing import Any

from . import swift
from .layout import HOST, NODE, SERVICES, Cloud

Load = Callable[[], Any]


def serve(cloud: Cloud, name: str) -> None:
    def load() -> Any:
        return importlib.import_module(SERVICES[name].wsgi_module).application

    sys.argv = [name]
    if name == "swift":
        swift.serve(cloud)
        return
    if name in ("cinder", "octavia"):  # the others look in OS_*_CONFIG_DIR or HOME
        sys.argv += ["--config-file", str(cloud.conf(name))]
    loader = LOADERS.get(name)
    application = loader(cloud, load) if loader else load()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    listen(cloud.port(name), application).serve()


def listen(port: int, application: Any) -> Any:
    from cheroot import wsgi

    server = wsgi.Server(
        (HOST, port),
        application,
        numthreads=24,
        server_name=HOST,
        request_queue_size=256,
        timeout=3600,  # closing idle connections races with clients reusing them
    )
    server.keep_alive_conn_limit = None
    server.prepare()
    return server


def load_keystone(cloud: Cloud, load: Load) -> Any:
    """One request at a time: its middleware keeps the caller's token where all threads see it."""
    application, turn = load(), threading.Lock()

    def in_turn(environ: dict[str, Any], start_response: Any) -> Any:
        with turn:
            return application(environ, start_response)

    return in_turn


def load_nova(cloud: Cloud, load: Load) -> Any:
    application = load()
    from nova import context, service
    from nova.compute import rpcapi
    from nova.objects import host_mapping
    from nova.scheduler.client.report import SchedulerReportClient

    from .drivers import servers

    servers.Driver.cloud = cloud
    sys.modules["nova.virt.testcloud"] = servers  # Nova loads drivers only from its own package
    # Every boot and delete would ask Placement about each server on the host, one by one.
    # Only reshapes and PCI devices use the answer, and the fake driver has neither.
    SchedulerReportClient.get_allocations_for_provider_tree = lambda *args, **kwargs: {}
    service.Service.create(binary="nova-conductor").start()
    service.Service.create(binary="nova-compute", topic_alt=rpcapi.RPC_TOPIC_ALT).start()
    host_mapping.discover_hosts(context.get_admin_context())
    service.Service.create(binary="nova-scheduler").start()
    return application


def load_cinder(cloud: Cloud, load: Load) -> Any:
    importlib.import_module("cinder.monkey_patch").patch()  # selects native threads
    application = load()
    from cinder import service

    from .drivers.backups import attach_nothing

    attach_nothing()
    # Volume last: Cinder keeps one service id per process, that of the last started.
    service.Service.create(binary="cinder-scheduler").start()
    service.Service.create(binary="cinder-backup", service_name="backup").start()
    service.Service.create(host=f"{NODE}@null", binary="cinder-volume", service_name="null").start()
    return application


def load_octavia(cloud: Cloud, load: Load) -> Any:
    application = load()
    from .drivers.balancers import settle_load_balancers

    threading.Thread(target=settle_load_balancers, daemon=True).start()
    return application


def load_designate(cloud: Cloud, load: Load) -> Any:
    importlib.import_module("designate.cmd")  # selects native threads
    # Importing a service registers its options, which has to precede load().
    modules = {
        part: importlib.import_module(f"designate.{part}.service")
        for part in ("central", "mdns", "worker", "producer")
    }
    application = load()
    from designate.manage.pool import PoolCommands

    modules.pop("central").Service().start()
    PoolCommands().update(str(cloud.home("designate") / "pools.yaml"), delete=False)
    for module in modules.values():
        module.Service().start()
    return application


def load_heat(cloud: Cloud, load: Load, *, with_cfn: bool = True) -> Any:
    importlib.import_module("heat.cmd.engine")  # selects native threads
    from .transport import imitate_broker

    imitate_broker(remote_exceptions=["heat.common.exception"])
    application = load()
    from heat.common import config
    from heat.engine import service, stack
    from heat.rpc.api import ENGINE_TOPIC
    from octaviaclient.api.v2.octavia import OctaviaAPI

    # Heat pauses for a second after it starts each resource that depends on nothing.
    stack.time = types.SimpleNamespace(**vars(time) | {"sleep": lambda seconds: None})
    # Heat passes OS::Octavia::Quota's limits in a form that Octavia's client no longer takes.
    set_quota = OctaviaAPI.quota_set
    OctaviaAPI.quota_set = lambda api, key, **limits: set_quota(api, key, json={"quota": limits})
    # Hundreds of threads wait for Python's lock in a rolling update, and each wakes this often.
    sys.setswitchinterval(0.1)
    service.EngineService(NODE, ENGINE_TOPIC).start()
    if with_cfn:
        cfn = listen(cloud.cfn_port, config.load_paste_app("heat-api-cfn"))
        threading.Thread(target=cfn.serve, daemon=True).start()
    return application


def load_barbican(cloud: Cloud, load: Load) -> Any:
    """Its own WSGI module reads the pipeline from /etc."""
    from paste import deploy

    return deploy.loadapp(f"config:{cloud.venv / 'etc/barbican/barbican-api-paste.ini'}")


LOADERS: dict[str, Callable[[Cloud, Load], Any]] = {
    "keystone": load_keystone,
    "nova": load_nova,
    "cinder": load_cinder,
    "octavia": load_octavia,
    "designate": load_designate,
    "heat": load_heat,
    "heat2": functools.partial(load_heat, with_cfn=False),
    "barbican": load_barbican,
}
