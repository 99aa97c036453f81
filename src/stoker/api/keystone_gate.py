"""Who may call a server for Keystone's users."""

from __future__ import annotations

import dataclasses

import webob
from keystonemiddleware import auth_token
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from stoker.api.errors import HttpError
from stoker.api.gates import NO_TOKEN
from stoker.api.policy import Policy
from stoker.plugin import Failure, Retry
from stoker.plugin.remote import Login, RemoteCloud


class KeystoneGate:
    def __init__(self, cloud: RemoteCloud, policy: Policy) -> None:
        self._cloud, self._policy = cloud, policy
        self._middleware = auth_token.BaseAuthProtocol(None, service_type="orchestration")

    async def admit(self, request: Request) -> Login:
        token = request.headers.get("x-auth-token", "")
        try:
            login = await run_in_threadpool(self._cloud.identify, token) if token else None
        except (Failure, Retry) as error:
            raise HttpError(503, f"The token cannot be checked: {error}") from None
        if login is None:
            raise HttpError(401, f"{NO_TOKEN}: one from Keystone, scoped to a project")
        if "application_credential" in login.claims:
            self._check_access_rules(request, login)
        if not login.claims:  # a plug-in's cloud, which alone knows who its admins are
            return login
        return dataclasses.replace(login, is_admin=self._policy.allows(login, "context_is_admin"))

    def _check_access_rules(self, request: Request, login: Login) -> None:
        asked = webob.Request.blank("/", method=request.method)
        asked.path_info, asked.service_token = request.scope["path"], None
        try:
            self._middleware.validate_allowed_request(asked, login.claims)
        except auth_token.ksm_exceptions.InvalidToken:
            why = "The access rules of this application credential do not allow this request."
            raise HttpError(403, why, "Forbidden") from None
