"""Requests to a cloud's services, as one identity."""

from __future__ import annotations

import contextlib
import re
import threading
import time
import typing
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs, urlsplit

import openstack
import requests
from keystoneauth1 import exceptions as auth_errors
from keystoneauth1.adapter import Adapter
from keystoneauth1.session import TCPKeepAliveAdapter
from openstack.config.cloud_region import CloudRegion

from stoker.plugin import Failure, back_off
from stoker.providers.openstack.catalog import Catalog
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.refusals import (
    BadCredentials,
    Busy,
    Misrouted,
    Missing,
    NoAnswer,
    NoService,
    Refusal,
    classify,
)
from stoker.providers.openstack.shared_reads import SharedReads

Version = tuple[int, int]

_NAMES = {
    "alarm": "Aodh",
    "block_storage": "Cinder",
    "compute": "Nova",
    "dns": "Designate",
    "identity": "Keystone",
    "image": "Glance",
    "key_manager": "Barbican",
    "load_balancer": "Octavia",
    "network": "Neutron",
    "object_store": "Swift",
    "orchestration": "Heat",
}
_MICROVERSIONS = {"compute": ((2, 61), (2, 79)), "block_storage": ((3, 42), (3, 59))}
"""The oldest that will do, and the newest whose bodies these types are written for."""
_TIMEOUT = 120.0
_CONNECTIONS = TCPKeepAliveAdapter(pool_connections=64, pool_maxsize=128)
"""All sessions share them, or each stack's trust would keep a socket open to each service."""
_READ_RETRIES, _LONGEST_BACK_OFF = 3, 2.0
_MOST_PAGES = 10_000
_PAUSE_AFTER_REFUSAL = 2.0
"""A login that fails is not tried again by each resource, which could lock the account."""


@dataclass
class _Login:
    """What an identity's sessions in all regions share."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    refused_at: float | None = None
    error: str | None = None

    def refuse(self) -> None:
        self.refused_at = self.refused_at or time.monotonic()


class Session:
    def __init__(
        self,
        cloud: str,
        region: CloudRegion,
        shared_reads: SharedReads | None = None,
        login: _Login | None = None,
    ) -> None:
        self.cloud, self.region, self.shared_reads = cloud, region, shared_reads or SharedReads()
        self._login = login or _Login()
        self._elsewhere: dict[str, Session] = {}
        self._settings = dict(region.config)  # the SDK adds the addresses that it discovers
        self._connection = openstack.connection.Connection(config=region)
        self._http = region.get_session()
        self._http.timeout = self._http.timeout or _TIMEOUT
        for scheme in ("http://", "https://"):
            self._http.session.mount(scheme, _CONNECTIONS)
        self._lock = threading.Lock()
        self._proxies: dict[str, tuple[Any, Version | None]] = {}

    @property
    def spent(self) -> bool:
        """Whether its login was refused, so that its settings must be read again."""
        refused_at = self._login.refused_at
        return refused_at is not None and time.monotonic() > refused_at + _PAUSE_AFTER_REFUSAL

    @property
    def access(self) -> Any:
        """Its token, with the user and the project. One that is about to expire is renewed."""
        with self._login.lock, self._reaching("identity"):
            if self._login.error:
                raise BadCredentials(self.cloud, self._login.error)
            return self.region.get_auth().get_access(self._http)  # type: ignore[union-attr]

    @property
    def rights(self) -> Hashable:
        """The same for two sessions only if every service would show both the same.

        A policy may name the user, and key pairs belong to one, so the same roles are not enough.
        """
        token = self.access
        if not token.trust_id:
            return self
        users = token.user_id, token.trustor_user_id
        return self.region.get_region_name(), token.project_id, users, frozenset(token.role_ids)

    def lasting_trusts(self) -> frozenset[str]:
        """Those of its trustor's trusts that end only by being deleted, if Keystone lists them."""
        query = {"trustor_user_id": self.access.trustor_user_id}
        try:
            answer = self.request("identity", "GET", "/OS-TRUST/trusts", params=query)
        except Refusal:
            return frozenset()
        listed = answer.get("trusts", ()) if type(answer) is dict else ()
        ends = "expires_at", "redelegated_trust_id"
        return frozenset(each["id"] for each in listed if not any(map(each.get, ends)))

    def check_project(self, made_in: str) -> None:
        if (project := self.access.project_id) != made_in:
            why = f"they are for the project {project}, and this was made in {made_in}"
            raise BadCredentials(self.cloud, why)

    @property
    def catalog(self) -> Catalog:
        return Catalog(self._settings, self.access.service_catalog.catalog or ())

    def in_region(self, name: str | None) -> Session:
        """The same identity in a region that clouds.yaml may no longer name, or never did."""
        if not name or name == self.region.get_region_name():
            return self
        if name not in self._elsewhere:
            settings = self.catalog.settings_for(name)
            config = CloudRegion(self.cloud, config=settings, auth_plugin=self.region.get_auth())
            there = Session(self.cloud, config, self.shared_reads, self._login)
            self._elsewhere.setdefault(name, there)
        return self._elsewhere[name]

    def confirm(self) -> None:
        """Check that Keystone still honours its token."""
        try:
            self.request("identity", "GET", "/auth/catalog")
        except Refusal as refusal:
            raise BadCredentials(self.cloud, refusal) from None

    def endpoint(self, service: str) -> str:
        with self._reaching(service):
            return str(Adapter.get_endpoint(self._proxy(service)[0])).rstrip("/")

    def has_version(self, service: str, version: Version) -> bool:
        return version <= (self._proxy(service)[1] or (0, 0))

    def request(
        self,
        service: str,
        method: str,
        path: str,
        *,
        json: Any = None,
        params: Mapping[str, Any] | None = None,
        version: Version | None = None,
    ) -> Any:
        """The answer's JSON, if any."""
        response = self.response(service, method, path, version, json=json, params=params)
        try:
            return response.json() if response.content else None
        except ValueError:
            if method != "GET" and response.status_code == 202:  # some say so in plain text
                return None
            raise NoAnswer(f"{_NAMES[service]} answered what is not JSON", 2, 20) from None

    def response(
        self, service: str, method: str, path: str, version: Version | None = None, **options: Any
    ) -> requests.Response:
        """An answer that is no error. Only a read is ever repeated here."""
        proxy, newest = self._proxy(service)
        options |= {"connect_retries": 0, "status_code_retries": 0}
        if newest:
            options["microversion"] = "{}.{}".format(
                *version or min(newest, _MICROVERSIONS[service][1])
            )
        for tries in range(_READ_RETRIES + 1):
            with self._reaching(service):
                response = proxy.request(path, method, skip_cache=True, **options)
            if response.status_code != 429 or method != "GET" or tries == _READ_RETRIES:
                break
            pause = back_off(tries, first=0.5, longest=_LONGEST_BACK_OFF)
            pause = max(pause, getattr(self._error(service, response), "seconds", 0) or 0)
            if pause > _LONGEST_BACK_OFF:
                break
            time.sleep(pause)
        if response.status_code >= 300:
            raise self._error(service, response)
        return typing.cast(requests.Response, response)

    def get(self, kind: Kind, key: str, **params: str) -> Real | None:
        """None only if the service itself says that it lacks this very thing, or its parent."""
        with unless_missing(key, *kind.parent_ids):
            answer = self.request(kind.service, "GET", kind.at(key), params=params)
            found = answer.get(kind.one) if kind.one and type(answer) is dict else answer
            if type(found) is not dict or kind.key not in found:
                raise NoAnswer(f"{_NAMES[kind.service]} answered with no {kind.noun}", 2, 20)
            return found
        return None

    def every(self, kind: Kind, **params: Any) -> list[Real]:
        """Read every page. Only a link's query is used, so that the token goes to no other host."""
        found: list[Real] = []
        query: dict[str, Any] | None = {**kind.query, **params}
        for _ in range(_MOST_PAGES):
            answer = self.request(kind.service, "GET", kind.path + kind.listing, params=query)
            page = answer.get(kind.many) if kind.many and type(answer) is dict else answer
            if type(page) is not list:
                raise NoAnswer(f"{_NAMES[kind.service]} answered with no list", 2, 20)
            found += [item[kind.one] if item.keys() == {kind.one} else item for item in page]
            following = _next_query(kind, answer) if page else None
            if following is None or following == query:
                return found
            query = following
        raise Failure(f"the listing of each {kind.noun} does not end")

    def _proxy(self, service: str) -> tuple[Any, Version | None]:
        with self._lock, self._reaching(service):
            if service not in self._proxies:
                proxy, newest = getattr(self._connection, service), None
                if service in _MICROVERSIONS:
                    newest = proxy.get_endpoint_data().max_microversion
                    oldest = _MICROVERSIONS[service][0]
                    if newest is None:
                        self._connection = openstack.connection.Connection(config=self.region)
                        raise NoAnswer(f"{_NAMES[service]} does not tell its version", 2, 60)
                    if newest < oldest:
                        needs = "{}.{}".format(*oldest)
                        raise Failure(
                            f"{_NAMES[service]} is too old: it lacks microversion {needs}"
                        )
                self._proxies[service] = proxy, newest
            return self._proxies[service]

    def _error(self, service: str, response: requests.Response) -> Busy | Failure:
        if response.status_code == 401:  # keystoneauth has already tried a new token
            self._login.refuse()
            return BadCredentials(self.cloud, f"{_NAMES[service]} refuses their token")
        is_swifts = service == "object_store" and "X-Trans-Id" in response.headers
        if response.status_code == 404 and is_swifts:  # its body is any server's, or is empty
            return Missing("Swift", "not found", "")
        retry_after = response.headers.get("Retry-After", "")
        error = classify(_NAMES[service], response.status_code, response.text, retry_after)
        if isinstance(error, Misrouted):  # its endpoint may have been discovered amid such answers
            with self._lock:
                if self._proxies.pop(service, None):
                    self._connection = openstack.connection.Connection(config=self.region)
        return error

    @contextlib.contextmanager
    def _reaching(self, service: str) -> Iterator[None]:
        """A service's own errors are responses, so one that is raised comes from logging in."""
        name = _NAMES[service]
        try:
            yield
        except auth_errors.SSLError as error:
            if not re.search("CERTIFICATE|HANDSHAKE|WRONG_VERSION|hostname", str(error)):
                raise NoAnswer(f"the TLS connection to {name} broke") from None
            raise Failure(f"the TLS connection to {name} fails: {error}") from None
        except auth_errors.HttpError as error:
            if error.http_status == 429 or error.http_status >= 500 or is_misrouted(error):
                raise Busy(f"Keystone is not available ({error.http_status})") from None
            self._login.refuse()
            self._login.error = f"Keystone answers {error.http_status}"
            raise BadCredentials(self.cloud, self._login.error) from None
        except (auth_errors.EndpointNotFound, openstack.exceptions.ServiceDisabledException):
            where = f" in the region {known}" if (known := self.region.get_region_name()) else ""
            raise NoService(f"the cloud {self.cloud} has no {name}{where}") from None
        except (
            auth_errors.ConnectionError,
            auth_errors.DiscoveryFailure,
            openstack.exceptions.ServiceDiscoveryException,
            requests.RequestException,
        ):
            raise NoAnswer(
                f"{name} or Keystone, of the cloud {self.cloud}, does not answer"
            ) from None
        except (auth_errors.ClientException, openstack.exceptions.SDKException) as error:
            raise Failure(f"the cloud {self.cloud} cannot be used: {error}") from None


@contextlib.contextmanager
def unless_missing(*keys: str) -> Iterator[None]:
    """Pass over the service's word that one of these is gone. Any other 404 is tried again."""
    try:
        yield
    except Missing as missing:
        if not missing.is_about(*keys):
            raise Misrouted(missing.service, missing.said) from None


def is_misrouted(error: Exception) -> bool:
    """Whether this error of keystoneauth's is a 404 that did not come from Keystone."""
    if not isinstance(error, auth_errors.NotFound) or error.response is None:
        return False
    return isinstance(classify("Keystone", 404, error.response.text, ""), Misrouted)


def _next_query(kind: Kind, answer: Any) -> dict[str, Any] | None:
    if type(answer) is not dict:
        return None
    links = answer.get(f"{kind.many}_links") or answer.get(f"{kind.one}_links") or ()
    url = next((link["href"] for link in links if link.get("rel") == "next"), None)
    url = url or answer.get("next") or (answer.get("links") or {}).get("next")
    query = parse_qs(urlsplit(url or "").query)
    return {k: v if len(v) > 1 else v[0] for k, v in query.items()} if url else None
