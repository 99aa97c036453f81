import pytest

from tests.hot.rig import Checked

AROUND = """
parameters: {id: {type: string}}
conditions: {never: false}
resources:
  it:
    %s
  server: {type: OS::Nova::Server, properties: {image: a, flavor: b}}
  pool:
    type: OS::Octavia::Pool
    properties: {loadbalancer: a, protocol: HTTP, lb_algorithm: ROUND_ROBIN}
  absent: {type: OS::Heat::None, condition: never}
  nothing: {type: OS::Heat::None}
  value: {type: OS::Heat::Value, properties: {value: 1}}
"""
SERVER = "type: OS::Nova::Server\n    properties: {image: a, flavor: b}\n    "
GROUP = "type: OS::Heat::ResourceGroup\n    properties: {resource_def: {type: %s}}\n    "
EMPTY = {"empty.yaml": "heat_template_version: rocky"}


def checked(definition):
    return Checked(AROUND % definition, files=EMPTY)


@pytest.mark.parametrize(
    "links",
    [
        "[member_of: pool]",
        "[member_of: {get_resource: pool}]",
        "[member_of: {target: {get_param: id}, port: '80', drain: 5}]",
        "[member_of: {target: pool, port: 1}, member_of: {target: pool, port: 2}]",
        "[member_of: absent, member_of: nothing]",
        "",
    ],
)
def test_these_are_links(links):
    checked(f"{SERVER}relationships: {links}").clean()


@pytest.mark.parametrize(
    ("links", "message", "hint"),
    [
        ("{member_of: pool}", "must be a list", "- member_of"),
        ("[pool]", "a map with one key", "- member_of"),
        ("[member_of: {port: 80}]", "needs the name of a resource", "target"),
        ("[member_off: pool]", 'no relationship "member_off"', '"member_of"'),
        ("[named_in: pool]", "it is a pool", ""),
        ("[member_of: poll]", '"poll" (in it) is incorrect', '"pool"'),
        ("[member_of: it]", "to itself", ""),
        ("[member_of: {target: pool, wieght: 1}]", 'no option "wieght"', '"weight"'),
        ("[member_of: {target: pool, port: 0}]", "out of range", ""),
        ("[member_of: {target: pool, address_from: ip}]", "needs a template", ""),
        ("[member_of: value]", "which is a pool or a load balancer: it is OS::Heat::Value", "no"),
        (
            "[member_of: server]",
            "it is a server",
            'be the target of hosted_on, member_of, named_in; "server" can',
        ),
        ("[hosted_on: server]", "source of hosted_on, which is a component", '"server" can'),
    ],
)
def test_a_wrong_link_is_an_error_on_its_line(links, message, hint):
    found = checked(f"{SERVER}relationships: {links}").only()
    assert (found.severity, found.line) == ("error", 8)
    assert message in found.message and hint in (found.hint or "")


@pytest.mark.parametrize(
    ("holder", "message"),
    [
        (GROUP % "OS::Heat::RandomString", "it is OS::Heat::RandomString"),
        ("type: empty.yaml\n    ", "empty.yaml, which holds none"),
    ],
)
def test_what_a_group_or_a_template_holds_is_checked_too(holder, message):
    assert message in checked(f"{holder}relationships: [member_of: pool]").only().message


def test_a_component_with_no_host_gets_a_warning():
    found = checked("type: Stoker::Component\n    properties: {config: a}").only()
    assert found.severity == "warning" and "hosted_on" in found.hint


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        ("{events: [post-crate], url: 'http://a'}", 'Invalid hook type "post-crate"'),
        ("{events: [], url: 'http://a'}", "needs an event"),
        ("{events: [pre-create]}", "url not assigned"),
        ("{events: [pre-create], url: 'file:///etc/passwd'}", "not an http or https URL"),
        ("{events: [pre-create], url: 'http://a:b/'}", "not an http or https URL"),
        ("{events: [pre-create], url: 'http://169.254.0.1/'}", "link-local"),
        ("{events: [pre-create], url: 'http://a', scope: members}", "needs a group"),
        ("{events: [pre-create], url: 'http://a', on_timeout: wait}", "not an allowed value"),
        ("{events: [pre-create], url: 'http://a', retries: 1}", 'no property "retries"'),
        ("{events: [pre-create], url: 'http://a', secret: m4rkr}", "base64"),
        ("pre-create", "must be a map"),
    ],
)
def test_a_wrong_hook_is_an_error_on_its_line(hook, message):
    found = checked(f"{SERVER}hooks: [{hook}]")
    assert found.only().line == 8 and message in found.text and "m4rkr" not in found.text


def test_a_zaqar_sink_gets_a_warning_and_another_sort_an_error():
    sinks = (
        "event_sinks: [{type: zaqar-queue, target: q, ttl: 1}, {type: mail, target: 'http://a'}]"
    )
    found = Checked("resources: {}", sinks)
    assert [report.severity for report in found.reports] == ["warning", "error"]
