"""Where a client reached this server, which is where its redirects and links must lead."""

from __future__ import annotations

from urllib.parse import urlsplit

from starlette.requests import Request

from stoker.plugin.remote import Login


def origin_of(request: Request, public_url: str | None, login: Login | None) -> str:
    """A proxy may hide the scheme and a prefix, so a known URL with the same host comes first."""
    headers = request.headers
    host = _first(headers.get("x-forwarded-host", "")) or headers.get("host", "")
    known = [public_url] if public_url else []
    for service in login.claims.get("catalog", ()) if login else ():
        if service.get("type") == "orchestration":
            known += [each["url"].partition("/v1")[0] for each in service["endpoints"]]
    prefix = request.scope.get("root_path", "")
    for url in known:
        if urlsplit(url).netloc.lower() == host.lower() and url.endswith(prefix):
            return url
    if not (host and host.isascii() and host.isprintable()):
        return public_url or str(request.base_url).rstrip("/")
    secure = _first(headers.get("x-forwarded-proto", "")) == "https"
    return f"{'https' if secure else request.scope['scheme']}://{host}{prefix}"


def _first(header: str) -> str:
    return header.partition(",")[0].strip()
