"""The services of a test cloud, their ports and their files."""

from dataclasses import dataclass
from pathlib import Path

HOST = "127.0.0.1"
REGION = "RegionOne"
SECOND_REGION = "RegionTwo"  # has a Neutron and a Heat of its own, and shares Keystone
NODE = "testcloud"
DEFAULT_BASE_PORT = 19000  # MariaDB; the services follow it
DNS_PORT_OFFSET = 9
CFN_PORT_OFFSET = 13  # Heat's CloudFormation API, which takes pre-signed signals
SWIFT_PORT_OFFSETS = {"account": 16, "container": 17, "object": 18}  # behind Swift's proxy
PORT_COUNT = 21
STACK_DOMAIN = "heat"  # holds the users that Heat makes for servers and signals
STACK_DOMAIN_ADMIN = "heat_domain_admin"

# The users in clouds.yaml, and the project of each.
LOGINS = {"demo": "demo", "admin": "admin", "stoker": "service"}


@dataclass(frozen=True)
class Service:
    name: str
    catalog_type: str
    port_offset: int
    wsgi_module: str
    url_path: str = ""
    region: str = REGION


SERVICES = {
    service.name: service
    for service in (
        Service("keystone", "identity", 1, "keystone.wsgi.api", "/v3"),
        Service("glance", "image", 2, "glance.wsgi.api"),
        Service("placement", "placement", 3, "placement.wsgi.api"),
        Service("neutron", "network", 4, "neutron.wsgi.api"),
        Service("nova", "compute", 5, "nova.wsgi.osapi_compute", "/v2.1"),
        Service("cinder", "block-storage", 6, "cinder.wsgi.api", "/v3"),
        Service("octavia", "load-balancer", 7, "octavia.wsgi.api"),
        Service("designate", "dns", 8, "designate.wsgi.api"),
        Service("gnocchi", "metric", 10, "gnocchi.wsgi.api"),
        Service("aodh", "alarming", 11, "aodh.wsgi.api"),
        Service("heat", "orchestration", 12, "heat.wsgi.api", "/v1/%(project_id)s"),
        Service("barbican", "key-manager", 14, "barbican.wsgi.api"),
        Service("swift", "object-store", 15, "", "/v1/AUTH_%(project_id)s"),
        Service("neutron2", "network", 19, "neutron.wsgi.api", region=SECOND_REGION),
        Service("heat2", "orchestration", 20, "heat.wsgi.api", "/v1/%(project_id)s", SECOND_REGION),
    )
}
DATABASES = (*SERVICES, "nova_api", "nova_cell0")


def project_of(name: str) -> str:
    """The OpenStack project that a service runs, in either region."""
    return name.removesuffix("2")


@dataclass(frozen=True)
class Cloud:
    """Where one test cloud keeps its files, and how to reach it."""

    root: Path
    base_port: int = DEFAULT_BASE_PORT

    @property
    def venv(self) -> Path:
        return self.root / "venv"

    @property
    def python(self) -> Path:
        return self.venv / "bin" / "python"

    @property
    def state(self) -> Path:
        return self.root / "state"

    @property
    def guest_image(self) -> Path:
        return self.root / "guest-image"

    @property
    def guests(self) -> Path:
        return self.home("nova") / "guests"

    @property
    def clouds_yaml(self) -> Path:
        return self.root / "clouds.yaml"

    @property
    def password(self) -> str:
        """One random password per DIR, for every account. Survives --reset."""
        return (self.root / "password").read_text()

    @property
    def dns_port(self) -> int:
        return self.base_port + DNS_PORT_OFFSET

    @property
    def cfn_port(self) -> int:
        return self.base_port + CFN_PORT_OFFSET

    @property
    def cfn_url(self) -> str:
        return f"http://{HOST}:{self.cfn_port}/v1"

    def home(self, name: str) -> Path:
        return self.state / name

    def conf(self, name: str) -> Path:
        return self.home(name) / (
            "glance-api.conf" if name == "glance" else f"{project_of(name)}.conf"
        )

    def log(self, name: str) -> Path:
        return self.root / "log" / f"{name}.log"

    def pid_file(self, name: str) -> Path:
        return self.root / "run" / f"{name}.pid"

    def port(self, name: str) -> int:
        return self.base_port + SERVICES[name].port_offset

    def url(self, name: str) -> str:
        return f"http://{HOST}:{self.port(name)}{SERVICES[name].url_path}"

    def database(self, name: str) -> str:
        return f"mysql+pymysql://cloud:{self.password}@{HOST}:{self.base_port}/{name}?charset=utf8"
