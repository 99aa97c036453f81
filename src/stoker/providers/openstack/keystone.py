"""The identity that acts: the entry in clouds.yaml, a user's token, or a stack's trust."""

from __future__ import annotations

import collections
import threading
import time
from collections.abc import Hashable
from typing import Any

from keystoneauth1 import access
from keystoneauth1 import exceptions as auth_errors
from keystoneauth1.identity import access as access_plugin
from keystoneauth1.identity import v3
from keystoneauth1.plugin import BaseAuthPlugin
from openstack.config.cloud_region import CloudRegion

from stoker.plugin import Credentials, Failure, Login, Retry, SignedRequest
from stoker.providers.openstack import clouds_yaml
from stoker.providers.openstack.refusals import BadCredentials, NoAnswer, Refusal
from stoker.providers.openstack.session import Session, is_misrouted, unless_missing
from stoker.providers.openstack.shared_reads import SharedReads

_TRUSTS = "/OS-TRUST/trusts"
_TOKEN_CACHE_SECONDS = 30.0
"""How long a token goes on working here after Keystone has revoked it."""
_MOST_REMEMBERED = 4096
"""Sessions, of under 100 kB each, and tokens. With more stacks, each poll needs a new login."""
_LONGEST_TOKEN = 8192
_VALIDATION_SECONDS = 30
_ACCESS_RULES = {"OpenStack-Identity-Access-Rules": "1"}
"""Says that they are enforced here. Keystone otherwise refuses a token that has any."""
_REFUSALS = (400, 401, 403, 404)


class Keystone:
    def __init__(self, cloud: str) -> None:
        self._cloud, self._lock = cloud, threading.RLock()
        self._sessions: collections.OrderedDict[Hashable, Session] = collections.OrderedDict()
        self._tokens: collections.OrderedDict[str, tuple[float, Any]] = collections.OrderedDict()
        self._discoveries: dict[str, Any] = {}
        self._shared_reads = SharedReads()

    def verify(self, *, as_trustee: bool) -> None:
        if as_trustee and "password" not in self.session(None).region.get_auth_args():
            raise Failure(
                f"the cloud {self._cloud} must have a user's password to serve Keystone's users: "
                "an application credential cannot use a trust"
            )
        self.session(None)

    def session(self, credentials: Credentials | None) -> Session:
        key = tuple((credentials or {}).items())
        with self._lock:
            known = self._sessions.get(key)
        plugin = self._plugin(credentials) if credentials and (not known or known.spent) else None
        with self._lock:  # concurrent callers must get the same session, to share its reads
            known = self._sessions.get(key, known)
            if known is None or (known.spent and (plugin or not credentials)):
                region = self._region_for(plugin) if plugin else clouds_yaml.read(self._cloud)
                known = Session(self._cloud, region, self._shared_reads)
            _remember(self._sessions, key, known)
        return known

    def own_login(self) -> Login:
        own = self.session(None).access
        return _login(own.auth_token, own)

    def identify(self, token: str) -> Login | None:
        found = self._validated(token)
        return _login(token, found) if found and found.project_id else None

    def identify_signed(self, request: SignedRequest) -> Login | None:
        body = {"ec2Credentials": request._asdict()}
        try:
            answer = self._ask("POST", "/ec2tokens", json=body)
        except auth_errors.HttpError as error:
            if error.http_status == 403:
                raise Failure(
                    f"the user of the cloud {self._cloud} lacks the role service"
                ) from None
            return None
        return _login("", answer) if answer.project_id else None

    def acts_as(self, credentials: Credentials) -> Login:
        session = self.session(credentials)
        session.confirm()
        return _login("", session.access)

    def delegate(self, login: Login) -> Credentials:
        trustee = self.session(None).access.user_id
        roles = self._access_of(login.token).role_ids
        trust = {
            "trustor_user_id": login.user,
            "trustee_user_id": trustee,
            "project_id": login.project,
            "impersonation": True,  # key pairs belong to a user
            "allow_redelegation": True,  # Aodh makes a trust of its own for a trust+ action
            "roles": [{"id": role} for role in roles],
        }
        try:
            session = self.session(login.credentials)
            made = session.request("identity", "POST", _TRUSTS, json={"trust": trust})
        except Refusal as refusal:
            hint = "the token of a trust or of a restricted application credential cannot make one"
            raise Failure(f"The stack needs a trust, and {hint}. {refusal}") from None
        return {"trust": made["trust"]["id"], "trustee": trustee}

    def revoke(self, credentials: Credentials) -> None:
        """A trust that is gone already, as it is when its user has been deleted, is no error."""
        own, trust = self.session(None).access.user_id, credentials["trust"]
        if credentials.get("trustee", own) != own:
            raise Failure(f"the trust {trust} is for another user than the one in clouds.yaml")
        try:
            session = self.session(credentials)
            query = {"trustor_user_id": session.access.user_id}
            with unless_missing(trust, query["trustor_user_id"]):
                of_user = session.request("identity", "GET", _TRUSTS, params=query)["trusts"]
                if any(each.get("redelegated_trust_id") == trust for each in of_user):
                    raise Retry("a trust that a service has made from it would end with it")
                session.request("identity", "DELETE", f"{_TRUSTS}/{trust}")
        except BadCredentials:
            self.own_login()  # if these work, the trust has gone with its user or with a role
        with self._lock:
            self._sessions.pop(tuple(credentials.items()), None)

    def _validated(self, token: str) -> Any:
        if not (token.isascii() and token.isprintable()) or len(token) > _LONGEST_TOKEN:
            return None
        with self._lock:
            until, known = self._tokens.get(token, (0.0, None))
        if time.monotonic() < until and not known.will_expire_soon(0):
            return known
        try:
            known = self._validate(token)
        except auth_errors.HttpError:
            return None
        with self._lock:
            _remember(self._tokens, token, (time.monotonic() + _TOKEN_CACHE_SECONDS, known))
        return known

    def _validate(self, token: str) -> Any:
        """Without the role service, a user's token can still validate itself. A trust's cannot."""
        headers = {"X-Subject-Token": token}
        try:
            return self._ask("GET", "/auth/tokens", token, headers=headers | _ACCESS_RULES)
        except auth_errors.Forbidden:
            headers["X-Auth-Token"] = token
            return self._ask("GET", "/auth/tokens", token, headers=headers, authenticated=False)

    def _ask(self, method: str, path: str, token: str = "", **options: Any) -> Any:
        """Ask who a caller is, as Stoker's own user. Raises HttpError if Keystone refuses."""
        own = self.session(None)
        url, http = own.endpoint("identity") + path, own.region.get_session()
        options["headers"] = {"X-Auth-Token": own.access.auth_token, **options.get("headers", {})}
        # A 401 is mostly about the caller, so keystoneauth must not log in afresh for each.
        as_itself = options.pop("authenticated", True)
        try:
            response = http.request(
                url, method, authenticated=False, timeout=_VALIDATION_SECONDS, **options
            )
            return access.create(body=response.json(), auth_token=token)
        except (auth_errors.ClientException, ValueError) as error:
            if getattr(error, "http_status", None) not in _REFUSALS or is_misrouted(error):
                raise NoAnswer("Keystone does not answer") from None
            if as_itself and isinstance(error, auth_errors.Unauthorized):
                own.confirm()  # which logs in again, if its own token has been revoked
                if own.access.auth_token != options["headers"].pop("X-Auth-Token"):
                    return self._ask(method, path, token, **options)
            raise

    def _access_of(self, token: str) -> Any:
        if (found := self._validated(token)) is None:
            raise BadCredentials(self._cloud, "the token is no longer valid")
        return found

    def _plugin(self, credentials: Credentials) -> BaseAuthPlugin:
        own = self.session(None)
        url = own.endpoint("identity")
        if "token" in credentials:
            return access_plugin.AccessInfoPlugin(self._access_of(credentials["token"]), url)
        if own.access.user_id != credentials.get("trustee", own.access.user_id):
            why = "the stack's trust is not for the user in clouds.yaml: update the stack"
            raise BadCredentials(self._cloud, why)
        password = clouds_yaml.read(self._cloud).get_auth_args().get("password", "")
        return v3.Password(
            url, password=password, user_id=own.access.user_id, trust_id=credentials["trust"]
        )

    def _region_for(self, plugin: BaseAuthPlugin) -> CloudRegion:
        own = self.session(None).region
        return CloudRegion(
            self._cloud,
            own.get_region_name(),
            dict(own.config),
            auth_plugin=plugin,
            discovery_cache=self._discoveries,
        )


def _login(token: str, found: Any) -> Login:
    roles = frozenset(name.lower() for name in found.role_names)
    is_admin = "admin" in roles and found.is_admin_project
    claims = found._data["token"]  # keystonemiddleware, too, has no other way to it
    return Login(token, found.user_id, found.username, found.project_id, roles, is_admin, claims)


def _remember(known: collections.OrderedDict[Any, Any], key: Hashable, value: Any) -> None:
    known[key] = value
    known.move_to_end(key)
    if len(known) > _MOST_REMEMBERED:
        known.popitem(last=False)
