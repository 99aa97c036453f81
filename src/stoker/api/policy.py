"""What Keystone's users may do: Heat's rule names, decided by oslo.policy."""

from __future__ import annotations

import logging
from pathlib import Path

from oslo_config import cfg
from oslo_policy import policy

from stoker.api.errors import CannotServe
from stoker.hot.diagnostics import Place, Problems, location, reports
from stoker.hot.sections import as_map
from stoker.hot.source import Source
from stoker.hot.suggestions import did_you_mean
from stoker.plugin.remote import Login

logger = logging.getLogger(__name__)

_MEMBERS = "role:member or role:_member_ or role:admin"
_NAMES = {
    f"rule:context_is_admin or role:reader or {_MEMBERS}": {
        "build_info": "build_info",
        "cloudformation": "DescribeStackResource",
        "events": "index show",
        "resource": "index metadata show",
        "software_configs": "index show",
        "software_deployments": "index metadata show",
        "stacks": "detail environment files generate_template index list_outputs "
        "list_resource_types list_snapshots list_template_functions list_template_versions "
        "lookup preview resource_schema show show_output template validate_template",
        "stoker": "drift sign_in",
    },
    f"rule:context_is_admin or {_MEMBERS}": {
        "actions": "action",
        "resource": "mark_unhealthy signal",
        "software_configs": "create delete",
        "software_deployments": "create delete update",
        "stacks": "abandon create delete delete_snapshot export preview_update "
        "preview_update_patch restore_snapshot show_snapshot snapshot update update_patch",
    },
    "rule:actions:action": {
        "actions": "cancel_update cancel_without_rollback check resume suspend"
    },
    "rule:stacks:update_patch": {"stacks": "update_no_change"},
    "rule:context_is_admin": {"service": "index", "stacks": "global_index", "stoker": "operate"},
}
_ADMIN_TYPES = {
    "Blazar": "Host",
    "Cinder": "EncryptedVolumeType QoSAssociation QoSSpecs Quota VolumeType",
    "Keystone": "*",
    "Manila": "ShareType",
    "Neutron": "ProviderNet QoSBandwidthLimitRule QoSDscpMarkingRule QoSMinimumBandwidthRule "
    "QoSMinimumPacketRateRule QoSPolicy Quota Segment",
    "Nova": "Flavor HostAggregate Quota",
    "Octavia": "AvailabilityZone AvailabilityZoneProfile Flavor FlavorProfile Quota",
}
_TYPES = "resource_types:"

DEFAULTS = {
    "context_is_admin": "role:admin and is_admin_project:True",
    "project_admin": "role:admin",
    "deny_stack_user": "not role:heat_stack_user",
    "deny_everybody": "!",
    "allow_everybody": "@",
    **{
        f"{scope}:{name}": check
        for check, scopes in _NAMES.items()
        for scope, names in scopes.items()
        for name in names.split()
    },
    **{
        f"{_TYPES}OS::{service}::{name}": "rule:project_admin"
        for service, names in _ADMIN_TYPES.items()
        for name in names.split()
    },
}


class Policy:
    def __init__(self, file: Path | None = None) -> None:
        """The file's rules take the place of the defaults. Raises CannotServe."""
        settings = cfg.ConfigOpts()
        settings([], default_config_files=[], default_config_dirs=[])
        self._rules = policy.Rules.from_dict(DEFAULTS | (_read(file) if file else {}))
        self._enforcer = policy.Enforcer(settings, rules=self._rules, use_conf=False)
        try:
            self._enforcer.check_rules(raise_on_violation=True)
        except policy.InvalidDefinitionError as error:
            why = "each refers to itself, or to a rule that does not exist"
            raise CannotServe(f"{file}: {error} ({why})") from None

    def allows(self, login: Login, rule: str) -> bool:
        """Whether this user may do it in their own project. A type with no rule is open to all."""
        if rule.startswith(_TYPES) and rule not in self._rules:
            return True
        claims = login.claims
        user = {
            "user_id": login.user,
            "project_id": login.project,
            "roles": sorted(login.roles),
            "is_admin": login.is_admin,
            "is_admin_project": claims.get("is_admin_project", True),
            "user_domain_id": claims.get("user", {}).get("domain", {}).get("id"),
            "project_domain_id": claims.get("project", {}).get("domain", {}).get("id"),
        }
        return bool(self._enforcer.enforce(rule, {"project_id": login.project}, user))


def _read(file: Path) -> dict[str, str]:
    """oslo.policy would take a rule that it cannot parse as one that nobody passes."""
    problems = Problems()
    try:
        top = Place(Source(str(file), file.read_text(encoding="utf-8-sig"), problems))
    except (OSError, UnicodeError) as error:
        raise CannotServe(f"{file} cannot be read: {error}") from None
    written = dict(as_map(top.source.data, top, "a policy", problems))
    for name, text in written.items():
        if type(text) is not str:
            problems.error(f'the rule "{name}" must be text, such as "role:member"', top.at(name))
        elif _refusals_in(text) > text.count("!"):
            problems.error(f'the rule "{name}" cannot be parsed', top.at(name))
    for each in reports(problems, str):
        if each.severity == "error":
            raise CannotServe(f"{location(each)}: {each.message}")
    for name in written.keys() - DEFAULTS.keys():
        used = any(f"rule:{name}" in text for text in written.values())
        if not (used or name.startswith(_TYPES)):
            hint = did_you_mean(name, DEFAULTS)
            logger.warning("%s: the rule %s has no effect%s", file, name, f": {hint}" * bool(hint))
    return written


def _refusals_in(text: str) -> int:
    logging.disable(logging.ERROR)  # it logs a traceback for each
    try:
        return str(policy.Rules.from_dict({"": text})[""]).count("!")
    finally:
        logging.disable(logging.NOTSET)
