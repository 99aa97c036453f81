"""A web service that is read with a GET."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from stoker.plugin import Context, Schema, prop
from stoker.providers.outside.connections import Settings, settings

if TYPE_CHECKING:
    import requests


class WebSource(Schema):
    url: str = prop("What to GET.")
    headers: dict[str, Any] = prop("Headers to send.", default={}, secret=True)
    ca: str | None = prop("The certificate to trust, as PEM.")


def source_of(ctx: Context, props: Schema, connection: str | None) -> Settings[WebSource]:
    own = {key: value for key, value in props.as_dict().items() if key in ("url", "headers", "ca")}
    return settings(ctx, WebSource, connection, own)


def get(
    ctx: Context, source: Settings[WebSource], service: str, url: str, **query: str
) -> requests.Response:
    from stoker.providers.outside import http

    headers = {name: str(value) for name, value in source.values.headers.items()}
    tls = http.tls_context(source.values.ca) if source.values.ca else None
    with http.session(ctx, by_operator=source.by_operator, tls=tls) as web, http.calling(service):
        web.rebuild_auth = _strip_headers_on_redirect(web, headers)  # type: ignore[method-assign]
        return web.get(url, params=query, headers=headers)


def _strip_headers_on_redirect(web: Any, headers: dict[str, str]) -> Any:
    """A redirect to another host is sent none of the headers, since any may be a credential."""

    def strip(request: Any, response: Any) -> None:
        if web.should_strip_auth(response.request.url, request.url):
            for name in (*headers, "Authorization"):
                request.headers.pop(name, None)

    return strip
