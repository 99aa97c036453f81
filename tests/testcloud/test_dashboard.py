"""The dashboard for Keystone's users."""

import re

from playwright.sync_api import expect

from tests.support.stack import template
from tests.testcloud.project import Project
from tests.testcloud.test_keystone import serve, stack_of
from tests.web.conftest import browser, page, picture  # noqa: F401

GROUP = "web: {type: OS::Heat::ResourceGroup, properties: {resource_def: {type: OS::Heat::None}}}\n"


def test_a_member_acts_and_a_reader_sees_all_and_is_offered_nothing(page, picture, tmp_path):  # noqa: F811
    def visit(user, *place):
        at = f"{stoker.url}/stoker/v1/projects/{project.id}/tickets"
        ticket = stoker.native(project.id, user.token).post(at).json()["ticket"]
        page.goto("/".join([f"{stoker.url}/ui/#/{project.id}", *place]) + f"?ticket={ticket}")

    stoker, project = serve(tmp_path), Project()
    stack = stack_of(stoker, project)
    try:
        stack.up(template(GROUP))
        stack.up(template(GROUP + "more: {type: OS::Heat::None}"))
        visit(project.user("reader"), stack.id, "graph", "web")
        expect(page.locator(".stack > .title")).to_contain_text("read only")
        expect(page.get_by_label("Resource", exact=True)).to_contain_text("1 member")
        for view, shown in (
            ("Graph", ".canvas canvas"),
            ("Timeline", ".bars"),
            ("Outputs and parameters", ".details table"),
            ("History", ".diff"),
        ):
            offered = page.get_by_role("button", name=re.compile("Scale|Pause|Revert"))
            expect(offered).to_have_count(0)
            page.get_by_role("link", name=view).click()
            expect(page.locator(shown).first).to_be_visible()
        expect(offered).to_have_count(0)
        picture("reader")

        visit(project, stack.id, "history")
        page.get_by_role("button", name="Revert to revision 1…").click()
        page.get_by_role("button", name="Revert", exact=True).click()
        expect(page.locator(".revisions li").first).to_contain_text(re.compile("3.*_COMPLETE"))
        assert [each["resource"] for each in stack.show()["resources"]] == ["web", "web.0"]

        token = Project().token
        page.evaluate("token => sessionStorage.setItem('token', token)", token)
        expect(page.locator(".notice")).to_be_visible()
        assert "web" not in page.locator("main").inner_text()
        stack.down()
    finally:
        stoker.close()
