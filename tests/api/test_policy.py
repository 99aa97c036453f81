"""The rules themselves. tests/testcloud applies them to Keystone's real users."""

import pytest

from stoker.api.app import ENDPOINTS
from stoker.api.errors import CannotServe
from stoker.api.policy import DEFAULTS, Policy
from stoker.plugin import Login


def user(*roles, **claims):
    return Login("", "u", "name", "p", frozenset(roles), False, claims)


def policy_of(tmp_path, text, encoding="utf-8"):
    (tmp_path / "policy.yaml").write_bytes(text.encode(encoding))
    return Policy(tmp_path / "policy.yaml")


def test_every_route_names_a_rule_that_has_a_default():
    named = {e.rule_for(method) for e in ENDPOINTS if not e.open for method in e.methods}
    assert "stacks:delete" in named and named <= DEFAULTS.keys()


@pytest.mark.parametrize(
    ("rule", "least"),
    [
        ("stacks:show", "reader"),
        ("stacks:validate_template", "reader"),
        ("stacks:export", "member"),
        ("resource:signal", "member"),
        ("actions:check", "member"),
        ("stacks:update_no_change", "member"),
        ("resource_types:OS::Neutron::Net", "other"),
        ("resource_types:OS::Keystone::*", "admin"),
        ("stoker:operate", "admin"),
    ],
)
def test_the_defaults_need_the_role_that_the_manual_says(rule, least):
    roles, policy = ["other", "reader", "member", "admin"], Policy()
    assert [r for r in roles if policy.allows(user(r), rule)] == roles[roles.index(least) :]


def test_an_admin_outside_the_admin_project_operates_nothing():
    policy, local = Policy(), user("admin", is_admin_project=False)
    assert policy.allows(local, "stacks:create") and not policy.allows(local, "stoker:operate")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    "text",
    [
        'ops: "role:ops and project_id:%(project_id)s"\r\n"actions:action": rule:ops\r\n',
        '{\n\t"ops": "role:ops",\n\t"actions:action": "rule:ops", "stacks:index": ""\n}',
    ],
)
def test_a_file_changes_its_own_rules_and_those_made_of_them(tmp_path, text, encoding):
    policy = policy_of(tmp_path, text, encoding)
    assert policy.allows(user("ops"), "actions:suspend")
    assert not policy.allows(user("member"), "actions:suspend")
    assert policy.allows(user("member"), "stacks:create")


def test_a_file_of_comments_alone_keeps_the_defaults(tmp_path):
    assert policy_of(tmp_path, '#"stacks:create": "!"\n').allows(user("member"), "stacks:create")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('a: ""\n"stacks:show": "role:a and"', "policy.yaml:2.* cannot be parsed"),
        ('"stacks:show": "not member"', "policy.yaml:1.* cannot be parsed"),
        ('"stacks:show": [a]', "policy.yaml:1.* must be text"),
        ('"stacks:show": "rule:nobody"', "stacks:show.* does not exist"),
        ("a: [", "policy.yaml:"),
    ],
)
def test_a_mistake_stops_the_server_by_its_line(tmp_path, text, said):
    with pytest.raises(CannotServe, match=said):
        policy_of(tmp_path, text)


def test_a_misspelt_rule_is_named(tmp_path, caplog):
    policy_of(tmp_path, '"stacks:delet": "!"')
    assert "stacks:delet has no effect" in caplog.text and "stacks:delete" in caplog.text
