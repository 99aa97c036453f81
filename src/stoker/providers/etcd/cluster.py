"""Where an etcd is, and calling it under the egress policy."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from stoker.plugin import Context, Failure, Length, Problem, Retry, Schema, prop
from stoker.providers.outside.connections import settings, url_fault

if TYPE_CHECKING:
    from stoker.etcd.gateway import Gateway


class Tls(Schema):
    ca: str | None = prop("The certificate to trust, as PEM.")
    cert: str | None = prop("The client's certificate, as PEM.")
    key: str | None = prop("Its key, as PEM.", secret=True)


class Login(Schema):
    username: str = prop("A user of etcd.")
    password: str = prop("That user's password.", secret=True)


class Cluster(Schema):
    endpoints: list[str] | None = prop("The URLs of etcd's members.", constraints=[Length(1)])
    tls: Tls | None = prop("Certificates, for endpoints that are https.")
    auth: Login | None = prop("A login, if etcd asks for one.")


def bad_endpoints(cluster: Cluster, path: str = "") -> Iterator[Problem]:
    for index, url in enumerate(cluster.endpoints or ()):
        if fault := url_fault(url):
            yield Problem(f"{path}endpoints.{index}", fault, "such as http://10.0.0.5:2379")


@contextlib.contextmanager
def connect(ctx: Context, own: Cluster, connection: str | None) -> Iterator[Gateway]:
    from stoker.etcd.gateway import Down, EtcdError, Gateway
    from stoker.providers.outside import http

    values = {k: v for k, v in own.as_dict().items() if k in ("endpoints", "tls", "auth")}
    given = settings(ctx, Cluster, connection, values)
    tls, auth = given.values.tls, given.values.auth
    context = http.tls_context(tls.ca, tls.cert, tls.key) if tls else None
    with http.session(ctx, by_operator=given.by_operator, tls=context) as web:
        login = (auth.username, auth.password) if auth else None
        try:
            yield Gateway(web, given.values.endpoints or (), login)
        except EtcdError as error:
            raise (Retry if isinstance(error, Down) else Failure)(str(error)) from None
