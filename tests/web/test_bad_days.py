"""The dashboard when things fail, are large, or change under the user's hands."""

import re
import subprocess

from playwright.sync_api import expect

from tests.support.server import eventually
from tests.web.rig import NODES, deploy, item, press, value

FAILS = {"type": "OS::Heat::TestResource", "properties": {"fail": True}}


def go(page, served, *place):
    token = (served.home / "token").read_text().strip()
    page.add_init_script(f"sessionStorage.setItem('token', '{token}')")
    page.goto("/".join([f"{served.url}/ui/#/default", *place]))


def update(served, name, resources, parameters=None, **sections):
    template = {"heat_template_version": "2021-04-16", "resources": resources, **sections}
    body = {"template": template, "parameters": parameters or {}}
    served.native().put(f"/{name}", json=body).raise_for_status()
    eventually(lambda: "PROGRESS" not in served.native().get(f"/{name}").json()["status"])


def test_each_failure_is_blamed_on_its_own_resource_and_can_be_reverted(page, served, picture):
    declared = {"release": {"type": "string", "default": "one"}}
    deploy(served, "shop", {"a": value("kept")}, parameters=declared)
    update(served, "shop", {"a": value("kept"), "first": FAILS})
    go(page, served, "shop")
    banner = page.locator(".attention")
    expect(banner.get_by_role("link", name="first")).to_be_visible()
    late = {"type": "OS::Heat::RandomString", "properties": {"length": {"get_resource": "made"}}}
    update(served, "shop", {"a": value("kept"), "made": {"type": "OS::Heat::None"}, "late": late})
    expect(banner).not_to_contain_text("first")
    banner.get_by_role("link", name="late").click()
    expect(page.get_by_label("Resource", exact=True)).to_contain_text("failing")
    picture("failed")
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator(".bars li:has(.bar.bad)", has_text="late")).to_contain_text("length")
    page.get_by_label("Operation").focus()
    page.get_by_label("Operation").select_option(index=1)
    expect(page.locator(".bars li:has(.bar.bad)")).to_contain_text("first CREATE")

    page.get_by_role("link", name="History").click()
    expect(page.locator(".diff .good", has_text="late")).to_have_count(1)
    picture("history")
    page.get_by_role("button", name="Revert to revision 1…").dblclick()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("made.*delete"))
    picture("revert")
    page.get_by_role("button", name="Revert", exact=True).dblclick()
    expect(page.locator(".revisions li").first).to_contain_text(re.compile("4.*UPDATE_COMPLETE"))
    expect(page.locator(".attention li, dialog")).to_have_count(0)
    assert len(served.native().get("/shop/history").json()["revisions"]) == 4


def test_a_size_that_has_changed_is_not_overwritten_and_a_double_click_acts_once(page, served):
    members = {"count": 1, "resource_def": {"type": "OS::Heat::None"}}
    deploy(served, "sized", {"web": {"type": "OS::Heat::ResourceGroup", "properties": members}})
    go(page, served, "sized", "graph", "web")
    page.get_by_role("button", name="Scale…").dblclick()
    page.get_by_label("Size").fill("2")
    expect(page.get_by_role("dialog")).to_contain_text("1 member will be added")
    served.native().post("/sized/resources/web/scale", json={"size": 4}).raise_for_status()
    eventually(lambda: served.native().get("/sized").json()["health"] == "converged")
    press(page, "Enter")
    expect(page.get_by_role("dialog")).to_contain_text("size has changed from 1 to 4")
    expect(page.get_by_role("dialog")).to_contain_text("2 members will be deleted")
    assert served.native().get("/sized/resources/web").json()["size"] == 4
    press(page, "Escape")
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("button", name="Resume").wait_for()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator(".changes")).to_contain_text("Background work paused")
    assert served.native().get("/sized").json()["paused"]


def test_a_server_that_hangs_greys_what_is_shown(page, served, picture):
    deploy(served, "hangs", {"a": value(1)})
    page.clock.install()
    go(page, served, "hangs")
    expect(item(page, "a")).to_be_visible()
    held = []
    page.route("**/stoker/v1/**", lambda route: held.append(route))
    eventually(lambda: page.wait_for_timeout(50) or held)
    page.clock.fast_forward(5000)
    expect(page.locator("#trouble")).to_contain_text("does not answer. Trying again. This is how")
    expect(page.locator("main")).to_have_class("outdated")
    picture("outdated")
    page.unroute_all()
    expect(page.locator("main")).not_to_have_class("outdated")


def test_much_and_long_text_stays_readable_and_the_failed_step_is_shown(page, served, picture):
    start = "the-database-of-the-billing-service-in-"
    names = {f"{start}{zone}-as-a-replica": value(1) for zone in ("east", "west")}
    many = {f"r{number}": value(number) for number in range(260)}
    long = {"type": "OS::Heat::RandomString", "depends_on": list(many)}
    long["properties"] = {
        "length": {"list_join": ["\n", [{"get_resource": "r0"}] + ["x" * 50] * 9]}
    }
    deploy(served, "a-stack-with-a-long-name", names | many | {"last": long}, wait=False)
    go(page, served)
    page.get_by_label("Filter").fill(" failed  long-name ")
    (row := page.locator("tbody tr")).get_by_role("link").wait_for()
    expect(row).to_contain_text("CREATE_FAILED")
    assert row.get_by_role("link").bounding_box()["height"] < 30
    picture("list")
    row.get_by_role("link").click()
    page.get_by_label("Find a resource").fill("in-west ")
    expect(page.get_by_role("treeitem")).to_have_count(1)
    press(page, "Enter")
    expect(page.get_by_role("heading", name=f"{start}west")).to_be_visible()
    labels = page.evaluate(f"{NODES}.nodes().map(each => each.data('label'))")
    assert [sum(zone in each for each in labels) for zone in ("east", "west")] == [1, 1]
    picture("long-names")
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator(".bars li:has(.bar.bad)")).to_contain_text("last")
    expect(page.get_by_role("button", name="Show more: 62 steps left out")).to_be_visible()
    for _ in range(3):
        page.go_back()
    expect(page.get_by_label("Filter")).to_have_value(" failed  long-name ")


def test_a_long_boot_log_says_what_it_leaves_out_and_a_quoted_one_keeps_its_lines(page, served):
    given = {"image": "any", "flavor": "any", "user_data_format": "RAW"}
    server = {"type": "OS::Nova::Server", "properties": given}
    given["user_data"] = "#!/bin/sh\nseq -f 'line %g' 500\nexit 1"
    deploy(served, "talks", {"web": server}, wait=False)
    go(page, served, "talks", "graph", "web")
    expect(page.locator(".attention pre")).to_contain_text("line 500")
    assert "line 499\n  line 500" in page.locator(".attention pre").inner_text()
    expect(page.get_by_text(re.compile(r"The last 400 of 50\d lines"))).to_be_visible()
    page.get_by_role("button", name="Show all").click()
    expect(page.get_by_label("Boot log")).to_contain_text("line 1 line 2 ")


def test_stacks_that_read_each_other_are_linked_and_outputs_are_exact(page, served, picture):
    outputs = {"big": {"value": [2**63 + 1], "description": "A serial number."}}
    parameters = {"n": {"type": "number", "default": 2**53 + 1, "description": "How many."}}
    deploy(served, "source", {}, outputs=outputs, parameters=parameters)
    reads = {"type": "Stoker::StackOutputs", "properties": {"stack": "source"}}
    deploy(served, "reader", {"other": reads})
    go(page, served, "reader")
    page.locator(".facts").get_by_role("link", name="source").click()
    expect(page.locator(".facts")).to_have_text("Read by reader")
    page.get_by_role("link", name="Outputs and parameters").click()
    expect(page.locator(".details")).to_contain_text(f"[{2**63 + 1}]A serial number.")
    expect(page.locator(".details")).to_contain_text(f"{2**53 + 1}How many.")
    picture("linked")
    served.native().delete("/reader")


def test_it_works_over_tls(page, stoker):
    cert, key = stoker.folder / "cert.pem", stoker.folder / "key.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=s"
    subprocess.run(
        [*command.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key],
        check=True,
        capture_output=True,
    )
    stoker.env |= {"SSL_CERT_FILE": str(cert), "no_proxy": "*"}
    stoker.serve("--tls-cert", cert, "--tls-key", key)
    stoker.run("up", "s", stoker.write("t.yaml", "resources: {}"))
    link = stoker.run("ui", "s", "--no-open").stdout.strip()
    assert link.startswith("https://")
    page.goto(link)
    page.get_by_role("button", name="Pause").click()
    expect(page.locator(".stack > .title")).to_contain_text("paused")
