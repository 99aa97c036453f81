"""The requests that boot a server, or rebuild it."""

from __future__ import annotations

import ipaddress
from collections.abc import Collection, Iterator
from urllib.parse import urlsplit

from stoker.plugin import Failure, Problem
from stoker.providers.openstack import kinds, naming
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.rest import Values, values_of
from stoker.providers.openstack.site import Site
from stoker.providers.openstack.types import disks, interfaces, restores, snapshots
from stoker.providers.schemas import user_data
from stoker.providers.schemas.agent import agent_settings
from stoker.providers.schemas.server import ServerProperties, boot_text, user_data_digest

_RENAMED = {
    "key_name": "key_name",
    "availability_zone": "availability_zone",
    "config_drive": "config_drive",
    "diskConfig": "OS-DCF:diskConfig",
    "admin_pass": "adminPass",
    "tags": "tags",
}
_UNUSED = {
    "reservation_id": "Nova takes none",
    "deployment_swift_data": "Stoker serves the metadata itself",
}
_WITH_PERSONALITY = (2, 56)


def unused(props: ServerProperties) -> Iterator[Problem]:
    for name in filter(props.has, _UNUSED):
        yield Problem(name, f'"{name}" has no effect: {_UNUSED[name]}', warning=True)


def request(site: Site, props: ServerProperties) -> Values:
    """All that can be refused is found before any port is made."""
    values = values_of(props)
    body = {to: values[name] for name, to in _RENAMED.items() if name in values}
    body["flavorRef"] = flavor_of(site, props.flavor)["id"]
    saved = restores.saved_image(site)
    body["imageRef"] = saved or (site.id_of(kinds.IMAGE, props.image) if props.image else "")
    if devices := disks.mappings(site, restores.with_saved_root(site, props), body["imageRef"]):
        doomed = (each for each in devices if each["delete_on_termination"])
        snapshots.require_nothing_unsaved(site, [each["uuid"] for each in doomed if "uuid" in each])
        body["block_device_mapping_v2"] = devices
    if props.personality:
        files = props.personality.items()
        body["personality"] = [{"path": k, "contents": user_data.encoded(str(v))} for k, v in files]
    if isinstance(asked := interfaces.asked_for(values), str):
        body["networks"] = asked
        groups = (site.id_of(kinds.SECURITY_GROUP, each) for each in props.security_groups if each)
        body["security_groups"] = [{"name": group} for group in groups]
    else:
        body["networks"] = [
            {"port": plug["port"], **{k: v for k, v in plug["asked"].items() if k == "tag"}}
            for plug in interfaces.prepare(site, values)
        ]
    if text := _user_data(site, props):
        body["user_data"] = text
    built_from(site, props)
    return body


def post(site: Site, props: ServerProperties, body: Values) -> Real:
    whole: Real = {"server": body}
    if props.scheduler_hints:
        hints = props.scheduler_hints.items()
        whole["os:scheduler_hints"] = {
            k: v if type(v) in (list, dict) else str(v) for k, v in hints
        }
    version = _WITH_PERSONALITY if props.personality else None
    made: Real = site.send("POST", kinds.SERVER, json=whole, version=version)["server"]
    return made


def rebuild_request(
    site: Site, props: ServerProperties, real: Real, changed: Collection[str]
) -> Real | None:
    """None if it is built from these already, as when an update failed before its rebuild."""
    built = site.ctx.data.get("built", {})
    changed = [
        name for name in changed if name == "image" or built.get(name) != user_data_digest(props)
    ]
    if not changed:
        return None
    if not real["image"]:
        raise Failure("a server that boots from a volume is not rebuilt: set the policy to REPLACE")
    image = real["image"]["id"]
    if saved := restores.saved_image(site):
        image = saved
    elif "image" in changed and props.image:
        meaning = site.last_id_of if props.image == built.get("image") else site.id_of
        image = meaning(kinds.IMAGE, props.image)
    if image == real["image"]["id"] and "user_data" not in changed and not saved:
        return None
    if not saved and image == site.ctx.data.get("saved_image"):  # which may be deleted by now
        image = site.id_of(kinds.IMAGE, props.image)
    asked: Real = {"imageRef": image}
    asked["preserve_ephemeral"] = props.image_update_policy == "REBUILD_PRESERVE_EPHEMERAL"
    if "user_data" in changed:
        asked["user_data"] = _user_data(site, props) or None
    return asked | ({"adminPass": props.admin_pass} if props.admin_pass else {})


def built_from(
    site: Site, props: ServerProperties, names: Collection[str] = ("image", "user_data")
) -> None:
    now = {"image": props.image, "user_data": user_data_digest(props)}
    site.ctx.data.setdefault("built", {}).update({name: now[name] for name in names})
    restores.remember_image(site, props)


def flavor_of(site: Site, text: str) -> Real:
    """A server tells only its flavor's name."""
    flavor = site.resolve(kinds.FLAVOR, text)
    site.ctx.data["flavor"] = [text, flavor["name"]]
    return flavor


def has_flavor(site: Site, text: str, name: str | None) -> bool:
    if name in (None, text) or site.ctx.data.get("flavor") == [text, name]:
        return True
    try:
        return bool(site.resolve(kinds.FLAVOR, text)["name"] == name)
    except naming.Unclear:
        return False


def remember(site: Site, props: ServerProperties, real: Real) -> None:
    """An adopted server's image and flavor are the template's, whatever those names mean by now."""
    site.ctx.data["flavor"] = [props.flavor, real["flavor"].get("original_name")]
    built_from(site, props)
    if props.image and real["image"]:
        site.remember(kinds.IMAGE, props.image, real["image"]["id"])


def _user_data(site: Site, props: ServerProperties) -> str:
    ctx, form = site.ctx, props.user_data_format
    text, url = boot_text(ctx, props), ctx.stoker.cloud.guest_url()
    if form == "SOFTWARE_CONFIG":
        agent_settings(ctx)
    if form == "HEAT_CFNTOOLS" and text.strip() and not user_data.is_script(text):
        ctx.stoker.note(
            "user_data does not start with #!, so it runs only with user_data_format: RAW"
        )
    if (form == "SOFTWARE_CONFIG" or url in text) and _is_loopback(urlsplit(url).hostname):
        ctx.stoker.note(f"the server cannot reach Stoker at {url}: start it with --public-url")
    return user_data.encoded(user_data.wrapped(form, text, ctx.metadata, props.admin_user, url))


def _is_loopback(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"
