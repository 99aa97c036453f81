"""A stack, through Heat's API."""

import uuid

import yaml

from tests.support.server import eventually


def template(text):
    return {"heat_template_version": "2021-04-16", **yaml.safe_load(text)}


class HeatStack:
    pause = 0.02

    def __init__(self, http, text, ends="COMPLETE", **body):
        self.http, self.name = http, f"s{uuid.uuid4().hex[:8]}"
        body = {"stack_name": self.name, "template": text and template(text), **body}
        made = http.post("/stacks", json=body)
        assert made.status_code == 201, made.text
        self.id, self.url = made.json()["stack"]["id"], made.headers["location"]
        self.wait(ends)

    def send(self, method, path="", status=200, **body):
        answer = self.http.request(method, self.url + path, json=body or None)
        assert answer.status_code == status, answer.text
        return answer.json() if answer.content else None

    def get(self, path=""):
        return self.send("GET", path)

    def wait(self, ends="COMPLETE"):
        if ends != "PROGRESS":
            eventually(
                lambda: "PROGRESS" not in self.get()["stack"]["stack_status"], pause=self.pause
            )
        stack = self.get()["stack"]
        assert stack["stack_status"].endswith(ends), stack["stack_status_reason"]
        return {output["output_key"]: output["output_value"] for output in stack.get("outputs", ())}
