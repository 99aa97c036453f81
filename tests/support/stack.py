"""A stack, through Stoker's own routes."""

import uuid

import yaml

from tests.support.server import eventually


def resource(type_name, **properties):
    return {"type": type_name, "properties": properties}


def template(resources, **more):
    """From YAML text or from data."""
    resources = yaml.safe_load(resources) if isinstance(resources, str) else resources
    return {"heat_template_version": "2021-04-16", "resources": resources, **more}


class Stack:
    def __init__(self, http, cloud=None, name=None):
        self.http, self.cloud, self.id = http, cloud, None
        self.name = name or f"s{uuid.uuid4().hex[:8]}"

    def send(self, method, path="", **body):
        answer = self.http.request(method, f"{self.id or self.name}{path}", json=body or None)
        assert answer.is_success, answer.text
        return answer.json()

    def begin(self, source=None, **body):
        body = {"template": source, "existing": source is None, "cloud": self.cloud, **body}
        if self.id:
            return self.send("PUT", **body)
        url = str(self.http.base_url).rstrip("/")
        answer = self.http.post(url, json={"stack_name": self.name, **body})
        assert answer.is_success, answer.text
        self.id = answer.json()["id"]
        return answer.json()

    def up(self, source=None, ends="COMPLETE", **body):
        self.begin(source, **body)
        return self.wait(ends)

    def wait(self, ends="COMPLETE", seconds=150):
        eventually(lambda: "PROGRESS" not in self.show()["status"], seconds, pause=0.1)
        shown = self.show()
        assert shown["status"].endswith(ends), f"{shown['status']}: {shown['reason']}"
        assert "ROLLBACK" not in shown["status"] or "ROLLBACK" in ends
        return shown["outputs"]

    def becomes(self, health):
        eventually(lambda: self.send("POST", "/drift")["health"] == health, pause=0.2)

    def down(self):
        self.send("DELETE")
        self.wait("DELETE_COMPLETE")

    def show(self):
        return self.send("GET")

    def ids(self):
        return {each["resource"]: each["id"] for each in self.show()["resources"]}

    def drift(self):
        return {each["resource"]: each for each in self.send("POST", "/drift")["resources"]}

    def plan(self, source=None):
        body = {"template": source, "existing": source is None, "cloud": self.cloud}
        return {each["resource"]: each for each in self.send("POST", "/plan", **body)["changes"]}

    def events(self):
        return self.send("GET", "/events")["events"]
