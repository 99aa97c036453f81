"""What the dashboard's tests share."""

import re

from tests.support.server import eventually

NODES = "document.querySelector('.canvas')._cyreg.cy"


def deploy(served, name, resources, *, environment=None, wait=True, **sections):
    template = {"heat_template_version": "2021-04-16", "resources": resources, **sections}
    body = {"stack_name": name, "template": template, "environment": environment}
    made = served.http().post("/stacks", json=body)
    assert made.status_code == 201, made.text
    eventually(lambda: not wait or served.health(name) == "converged")


def visit(page, served, *name):
    page.goto(served.run("ui", *name, "--no-open").stdout.strip())
    page.evaluate("window.sameLoad = true")


def drawn(page, which="nodes()", what="path"):
    return page.evaluate(f"{NODES}.{which}.map(each => each.data('{what}'))")


def item(page, name):
    return page.get_by_role("treeitem", name=re.compile(f"^{re.escape(name)},"))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def value(of):
    return {"type": "OS::Heat::Value", "properties": {"value": of}}


def thing(counter, **properties):
    return {
        "type": "Counted::Thing",
        "properties": {"port": counter.port, "label": "s/a", **properties},
    }
