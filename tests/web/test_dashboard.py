import json
import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.operating.cluster import PLUGINS
from tests.support.server import EXAMPLES, Stoker
from tests.support.web import Web
from tests.web.rig import NODES, deploy, drawn, item, press, thing, value, visit

MARKUP = '<img src=x onerror=alert(1)><b id="injected">&amp;'


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    command = Stoker(tmp_path_factory.mktemp("served")).serve("--plugin-dir", PLUGINS)
    yield command
    command.close()


def test_a_group_grows_with_no_reload(page, served, picture):
    served.run("up", "tier", EXAMPLES / "web-tier" / "tier.yaml")
    visit(page, served, "tier")
    expect(item(page, "web")).to_have_attribute("aria-expanded", "false")
    assert "web" in drawn(page) and not [path for path in drawn(page) if "." in path]
    assert drawn(page, "edges('.relationship')", "kind") == ["member_of"]
    styles = page.evaluate(f"{NODES}.edges().map(edge => edge.style('line-style'))")
    assert set(styles) == {"dashed", "solid"}
    picture("graph")

    item(page, "web").click()
    press(page, "ArrowRight")
    page.get_by_role("button", name="Scale…").click()
    page.get_by_label("Size").fill("99")
    press(page, "Enter")
    expect(page.get_by_role("dialog")).to_contain_text("from 2 to 9")
    expect(page.get_by_role("dialog")).not_to_contain_text("will be added")
    page.get_by_label("Size").fill("4")
    picture("scale")
    press(page, "Enter")
    expect(page.locator("[role=treeitem][aria-level='2'][title=CREATE_COMPLETE]")).to_have_count(4)
    assert len([path for path in drawn(page) if path.startswith("web.")]) == 4
    expect(page.locator(".stack > .title")).to_contain_text("converged")
    expect(page.locator(".facts")).to_contain_text("web: 4 members · 0 open connections")
    picture("opened")

    page.locator("[role=treeitem][aria-level='2']").first.click()
    expect(page.get_by_label("Boot log")).to_contain_text(re.compile(r"\w"))
    picture("server")
    page.get_by_role("button", name="Dark theme").click()
    picture("server-dark")
    page.get_by_role("button", name="Light theme").click()
    item(page, "scale_out").click()
    expect(page.get_by_label("Resource", exact=True)).to_contain_text("alarm_url")
    assert served.json("outputs", "tier")["scale_out_url"].split("=")[-1] not in page.content()
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator(".bars li", has_text="listener CREATE")).to_contain_text("after balancer")
    expect(page.locator(".cause")).to_contain_text(["web was scaled from 2 to 4 by a user"])
    picture("timeline")
    page.locator(".changes li").last.scroll_into_view_if_needed()
    picture("background")
    page.set_viewport_size({"width": 960, "height": 700})
    page.get_by_role("link", name="Graph").click()
    served.run(
        "exec", "tier", "web.m2", "--", "sh", "-c", 'kill $(pgrep -f "^python3 -m http.server")'
    )
    expect(item(page, "web")).to_have_attribute("title", re.compile("degraded"))
    assert drawn(page, "edges('.bad')", "kind") == ["member_of"]
    assert drawn(page, "nodes('.bad')")[:2] == ["web", "web.m2"]
    item(page, "web").click()
    expect(page.get_by_label("Resource", exact=True)).to_contain_text("fails its monitor")
    expect(page.get_by_role("heading", name="web", exact=True)).to_be_in_viewport()
    picture("narrow")
    assert page.evaluate("window.sameLoad")


def test_drift_appears_and_is_repaired(page, served, counter, picture):
    settings = {"drift": "repair", "interval": 0.3}
    deploy(served, "drifts", {"a": thing(counter, value="blue")}, convergence=settings)
    visit(page, served, "drifts")
    page.get_by_role("button", name="Pause").click()
    expect(page.locator(".stack > .title")).to_contain_text("paused")
    (real,) = counter.things.values()
    real["value"] = "red"
    page.locator(".attention").get_by_role("link", name="a").click()
    cells = page.get_by_role("row").filter(has=page.locator(".differs")).get_by_role("cell")
    expect(cells).to_have_text(["value", "blue", "red"])
    assert drawn(page, "nodes('.odd')") == ["a"]
    picture("drift")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator(".stack > .title")).to_contain_text("converged")
    expect(page.locator(".differs, .attention li")).to_have_count(0)
    assert real["value"] == "blue"
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator(".cause")).to_contain_text(["Because a drifted"])
    served.run("down", "drifts")


def test_a_hook_is_cleared_by_keyboard(page, served, picture):
    hooks = {"resource_registry": {"resources": {"second": {"hooks": "pre-create"}}}}
    resources = {"first": value(1), "second": value({"get_attr": ["first", "value"]})}
    deploy(served, "hooked", resources, environment=hooks, wait=False)
    visit(page, served, "hooked")
    expect(page.locator(".attention")).to_contain_text("second waits for the hook pre-create")
    picture("hook")
    for _ in range(20):
        if page.evaluate("document.activeElement.textContent") != "Clear hook":
            press(page, "Tab")
    press(page, "Enter")
    expect(page.locator(".stack > .title")).to_contain_text("CREATE_COMPLETE")
    item(page, "first").focus()
    press(page, "ArrowDown", "Enter")
    expect(page.get_by_role("heading", name="second")).to_be_visible()
    expect(item(page, "second")).to_be_focused()
    page.get_by_role("link", name="Timeline").press("Enter")
    row = page.locator(".bars li", has_text="second CREATE")
    expect(row).to_contain_text("after first; CREATE paused until Hook pre-create is cleared")


def test_held_work_is_applied_after_its_plan(page, served, counter, picture):

    make = {"list_join": [",", {"get_attr": ["group", "refs"]}]}
    group = {"type": "OS::Heat::AutoScalingGroup"}
    sizes = {"min_size": 1, "max_size": 3, "desired_capacity": 1}
    group["properties"] = sizes | {"resource": {"type": "OS::Heat::None"}}
    deploy(served, "holds", {"group": group, "a": thing(counter, make=make)})
    served.run("scale", "holds", "group", 2)
    before = set(counter.things)
    visit(page, served, "holds")
    page.get_by_role("button", name="Review and apply…").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("This may destroy or interrupt 1 resource.")
    expect(dialog.get_by_role("button", name="Cancel")).to_be_focused()
    picture("plan")
    assert set(counter.things) == before
    with page.expect_request(lambda request: request.method == "PUT") as update:
        dialog.get_by_role("button", name="Apply").click()
    expect(page.locator(".stack > .title")).to_contain_text("UPDATE_COMPLETE")
    assert len(counter.things) == 1 and set(counter.things) != before
    assert update.value.post_data_json["plan_digest"]
    assert list(served.ids("holds", "OS::Heat::None")) == ["group.m1", "group.m2"]
    served.run("down", "holds")


def test_template_text_stays_text_and_secrets_stay_masked(page, served, picture):
    name, answers = MARKUP.replace("/", ""), []
    deploy(
        served,
        "markup",
        {
            name: value([MARKUP, {"get_param": "word"}]),
            "random": {"type": "OS::Heat::RandomString"},
        },
        description=MARKUP,
        parameters={"word": {"type": "string", "hidden": True, "default": "marker-word"}},
        outputs={MARKUP: {"value": MARKUP}, "random": {"value": {"get_attr": ["random", "value"]}}},
    )
    page.on("requestfinished", lambda request: answers.append(request))
    visit(page, served, "markup")
    for each in ("random", name):
        item(page, each).click()
        expect(page.get_by_role("heading", name=each, exact=True)).to_be_visible()
        expect(page.get_by_label("Resource", exact=True)).to_contain_text("******")
    picture("markup")
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator(".bars")).to_contain_text(name)
    page.get_by_role("link", name="Outputs and parameters").click()
    expect(page.locator(".details").get_by_role("cell", name=MARKUP, exact=True)).to_have_count(3)
    picture("details")
    assert page.locator("#injected, main img").count() == 0
    received = "".join(r.response().text() for r in list(answers) if "/projects/" in r.url)
    assert json.dumps(MARKUP) in received
    assert (
        "marker-word" not in received and served.json("outputs", "markup")["random"] not in received
    )


@pytest.mark.parametrize("shape", ["chain", "star", "group"])
def test_a_thousand_resources_can_be_searched_and_read(page, served, picture, shape):
    def reader(number):
        return value({"get_attr": [f"r{number - 1 if shape == 'chain' else 0}", "value"]})

    resources = {"r0": value(0)} | {f"r{number}": reader(number) for number in range(1, 1000)}
    if shape == "group":
        properties = {"count": 999, "resource_def": value("%index%")}
        resources = {"r": {"type": "OS::Heat::ResourceGroup", "properties": properties}}
    deploy(served, shape, resources)
    visit(page, served, shape)
    expect(page.get_by_role("treeitem").first).to_be_visible()
    picture(f"{shape}-whole")
    page.get_by_label("Find a resource").fill("777")
    page.get_by_role("treeitem").click()
    page.wait_for_function(f"() => {NODES}.nodes('.chosen').length === 1")
    assert len(drawn(page)) == 1000
    box = page.evaluate(f"{NODES}.nodes('.chosen').renderedBoundingBox()")
    canvas = page.locator(".canvas").bounding_box()
    assert box["w"] > 100 and 0 < box["x1"] < box["x2"] < canvas["width"]
    corners = page.evaluate(f"{NODES}.nodes(':childless').map(n => JSON.stringify(n.position()))")
    assert len(set(corners)) == len(corners)
    picture(shape)


def test_the_list_follows_the_stacks_in_light_and_dark(page, served, picture):
    page.emulate_media(color_scheme="dark")
    visit(page, served)
    deploy(served, "newcomer", {"a": value(1)})
    row = page.get_by_role("row").filter(has_text="newcomer")
    expect(row).to_contain_text("converged")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 22, 26)")
    picture("stacks-dark")
    row.get_by_role("link").click()
    expect(item(page, "a")).to_be_visible()
    dark = page.evaluate(f"{NODES}.nodes().style('color')")
    page.get_by_role("button", name="Light theme").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 245, 244)")
    assert page.evaluate(f"{NODES}.nodes().style('color')") != dark
    served.run("down", "newcomer")
    expect(page.locator(".stack > .title")).to_contain_text("deletedDELETE_COMPLETE")


def test_what_is_degraded_is_named_in_the_list_and_on_its_page(page, served, picture):
    given = {
        "image": "any",
        "flavor": "any",
        "user_data_format": "RAW",
        "user_data": "#!/bin/sh\nexit 7",
    }
    deploy(served, "ailing", {"web": {"type": "OS::Nova::Server", "properties": given}}, wait=False)
    visit(page, served)
    row = page.get_by_role("row").filter(has_text="ailing")
    expect(row).to_contain_text(re.compile("degraded.*web: its boot failed.*status 7"))
    picture("degraded")
    row.get_by_role("link").click()
    expect(page.locator(".attention")).to_contain_text("web is degraded: its boot failed")
    served.run("down", "ailing")


def test_a_link_signs_in_once_and_holds_no_token(page, browser, served, picture):
    link, token = served.run("ui", "--no-open").stdout.strip(), served.json("env")["OS_TOKEN"]
    assert token not in link
    with browser.new_context() as first:
        (other := first.new_page()).goto(link)
        expect(other.locator(".stacks .card")).not_to_be_empty()
        assert "ticket" not in other.url and first.cookies() == []
    page.goto(link)
    expect(page.get_by_text("This ticket has been used")).to_be_visible()
    page.get_by_label("Token").fill("wrong")
    press(page, "Enter")
    expect(page.get_by_text("The server refuses that token.")).to_be_visible()
    picture("sign-in")
    page.get_by_label("Token").fill(token)
    press(page, "Enter")
    expect(page.locator(".stacks .card")).not_to_be_empty()


@pytest.mark.parametrize("auth", ["token", "none"])
def test_another_site_can_neither_act_nor_frame_it(page, browser, stoker, auth):
    deploy(stoker.serve("--auth", auth), "s", {})
    visit(page, stoker, "s")
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    with Web(lambda request: (200, "elsewhere")) as elsewhere:
        (other := page.context.new_page()).goto(elsewhere.url)
        url = f"{stoker.url}/stoker/v1/projects/default/stacks/s/resume"
        how = {"method": "POST", "mode": "no-cors", "credentials": "include"}
        other.evaluate("async ([url, how]) => void await fetch(url, how)", [url, how])
    assert stoker.health("s") == "paused"
    policy = httpx.get(f"{stoker.url}/ui/", trust_env=False).headers["content-security-policy"]
    assert "frame-ancestors 'none'" in policy
