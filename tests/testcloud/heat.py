"""A stack of the test cloud's own Heat."""

from tests.support.server import eventually


class InHeat:
    def __init__(self, project, name, **body):
        self.project, self.name = project, name
        self.id = project.do("POST", "orchestration stacks", {"stack_name": name, **body})["id"]
        self.at = f"orchestration stacks/{name}/{self.id}"

    def wait(self, status):
        eventually(lambda: "PROGRESS" not in self.show()["stack_status"], 200, pause=1)
        assert self.show()["stack_status"] == status, self.show()["stack_status_reason"]

    def show(self):
        return self.project.do("GET", self.at, resolve_outputs=False)

    def outputs(self):
        return {o["output_key"]: o["output_value"] for o in self.project.get(self.at)["outputs"]}

    def resources(self):
        found = self.project.list(f"{self.at}/resources", nested_depth=5)
        return {(each["resource_name"], each["physical_resource_id"]) for each in found}
