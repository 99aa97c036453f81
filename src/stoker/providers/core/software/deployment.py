"""Running a config on a server, by the metadata and signals that Heat's agents know."""

from __future__ import annotations

import time
import uuid
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    Context,
    Failure,
    NotReady,
    Problem,
    Ready,
    ResourceType,
    Schema,
    prop,
)
from stoker.providers.core.software.configs import ACTIONS, UNGROUPED
from stoker.providers.core.software.wait_condition import signed_url

TRANSPORTS = ["CFN_SIGNAL", "TEMP_URL_SIGNAL", "HEAT_SIGNAL", "NO_SIGNAL", "ZAQAR_SIGNAL"]
_STREAMS = ("deploy_stdout", "deploy_stderr", "deploy_status_code")
_POLL_SECONDS = 3.0
"""How often a deletion checks that its server is still there to answer."""
_UNTIL_SIGNALLED = 3600.0
_NO_CONFIG: dict[str, Any] = {
    "name": "",
    "group": UNGROUPED,
    "config": "",
    "options": {},
    "inputs": [],
    "outputs": [],
}


class DeploymentProperties(Schema):
    config: str | None = prop("The id of the config to run.")
    server: str = prop("The id of the server.", replaces=True)
    input_values: dict[str, Any] | None = prop(
        "Values for the config's inputs.", null_is_empty=True
    )
    actions: list[str] = prop(
        "The actions on which it runs.",
        default=["CREATE", "UPDATE"],
        constraints=[AllowedValues(ACTIONS)],
    )
    name: str | None = prop("A server runs its deployments in the order of their names.")
    signal_transport: str = prop(
        "How the server answers. Each but NO_SIGNAL gives it a URL.",
        default="CFN_SIGNAL",
        constraints=[AllowedValues(TRANSPORTS)],
        replaces=True,
    )


class SoftwareDeployment(ResourceType):
    """Runs a config on a server, and waits for its answer. Its outputs become attributes."""

    Properties = DeploymentProperties
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "deploy_stdout": Attribute("What the last run printed.", "string"),
        "deploy_stderr": Attribute("What it printed as errors.", "string"),
        "deploy_status_code": Attribute("Its exit status.", "string"),
    }
    virtual = expendable = leaves_first = any_attribute = True
    runs_on = "server"
    implied_outputs: tuple[str, ...] = ()
    """Those that it takes though its config does not declare them."""

    def check(self, props: DeploymentProperties) -> Iterator[Problem]:
        if props.signal_transport == "ZAQAR_SIGNAL":
            message = "there is no Zaqar here, so the server is given a URL to signal"
            yield Problem("signal_transport", message, warning=True)

    def create(self, ctx: Context, props: DeploymentProperties) -> Ready | NotReady:
        if ctx.stoker.lacks_agent(props.server):
            raise Failure(
                f"Resource {props.server}'s property user_data_format should be set to "
                "SOFTWARE_CONFIG since there are software deployments on it."
            )
        ctx.id = ctx.token
        return self._run(ctx, props, "CREATE")

    def adopt(self, ctx: Context, props: DeploymentProperties) -> Ready:
        outputs = {name: value for name, value in ctx.data.items() if name != "source"}
        ctx.data.clear()
        return Ready(outputs)

    def update(
        self, ctx: Context, props: DeploymentProperties, old: DeploymentProperties
    ) -> Ready | NotReady:
        if "steps" not in ctx.progress:
            source = self._source(ctx, props)
            before, after = (self._values(source, p) for p in (old, props))
            watched = [each["name"] for each in source["inputs"] if each.get("replace_on_change")]
            afresh = any(before[name] != after[name] for name in watched)
            ctx.progress["steps"] = ["DELETE", "CREATE"] if afresh else ["UPDATE"]
        if ctx.progress["steps"][0] == "DELETE":
            if isinstance(answer := self._run(ctx, old, "DELETE"), NotReady):
                return answer
            ctx.progress["steps"].pop(0)
        return self._run(ctx, props, ctx.progress["steps"][0])

    def delete(self, ctx: Context, props: DeploymentProperties) -> Ready | NotReady:
        runs = _runs_on(ctx.data.get("source", {}), props, "DELETE")
        if runs and not ctx.stoker.is_running(props.server):
            ctx.stoker.note("its DELETE action is not run, since the server is gone")
        elif runs and isinstance(answer := self._run(ctx, props, "DELETE"), NotReady):
            return NotReady(_POLL_SECONDS, answer.reason)
        if deployment := ctx.stoker.deployment():
            ctx.stoker.save_config(deployment["config_id"], None)
            ctx.stoker.save_deployment(None)
        return Ready()

    def suspend(self, ctx: Context, props: DeploymentProperties) -> Ready | NotReady:
        return self._run(ctx, props, "SUSPEND")

    def resume(self, ctx: Context, props: DeploymentProperties) -> Ready | NotReady:
        return self._run(ctx, props, "RESUME")

    def signal(self, ctx: Context, props: DeploymentProperties, details: Any) -> str:
        if details is not None and not isinstance(details, dict):
            raise Failure("a deployment's signal is a JSON map of its outputs")
        said, deployment = details or {}, dict(ctx.stoker.deployment() or {})
        if deployment.get("status") != "IN_PROGRESS":
            return "ignored, since nothing is running"
        if said.get("deploy_run", deployment["config_id"]) != deployment["config_id"]:
            return "ignored, since it answers an earlier run"
        declared = [each for each in ctx.data["source"]["outputs"] if each["name"] in said]
        faults = [f"{o['name']} : {said[o['name']]}" for o in declared if o.get("error_output")]
        if (code := said.get("deploy_status_code")) and str(code) != "0":
            faults.insert(
                0, f"deploy_status_code : Deployment exited with non-zero status code: {code}"
            )
        outputs = {name: said.get(name) for name in (*(o["name"] for o in declared), *_STREAMS)}
        deployment |= {
            "output_values": (deployment["output_values"] or {}) | outputs,
            "status": "FAILED" if faults else "COMPLETE",
            "status_reason": ", ".join(faults) or "Outputs received",
            "updated_at": time.time(),
        }
        ctx.stoker.save_deployment(deployment)
        return f"deployment {ctx.id} {'failed' if faults else 'succeeded'}"

    def log(self, ctx: Context, props: DeploymentProperties) -> str | None:
        """An agent sends the output when a run ends. Until then, what is stored is older."""
        if (deployment := ctx.stoker.deployment()) is None:
            return None
        if deployment["status"] == "IN_PROGRESS":
            return f"--- {deployment['action']} is running, and its output comes when it ends\n"
        said = deployment["output_values"] or {}
        output, errors, status = (said.get(name) for name in _STREAMS)
        parts = [output, errors and f"--- standard error\n{errors}"]
        parts += [f"--- exit status {status}"] * (status not in (None, 0, "0"))
        return "".join(str(part).removesuffix("\n") + "\n" for part in parts if part) or None

    def config_for(self, config: Any, props: Any, values: Mapping[str, Any]) -> Any:
        """What the server is given to run."""
        return config or ""

    def inputs_of(self, props: Any) -> Mapping[str, Any]:
        return props.input_values or {}

    def _values(self, source: Mapping[str, Any], props: DeploymentProperties) -> dict[str, Any]:
        defaults = {each["name"]: each.get("default") for each in source["inputs"]}
        return {**defaults, **self.inputs_of(props)}

    def _source(self, ctx: Context, props: DeploymentProperties) -> dict[str, Any]:
        found = ctx.stoker.config(props.config) if props.config else {}
        if found is None:
            raise Failure(f"Software config with id {props.config} not found")
        source = {key: found.get(key) or default for key, default in _NO_CONFIG.items()}
        declared = {each["name"] for each in source["outputs"]}
        more = [{"name": name} for name in self.implied_outputs if name not in declared]
        return source | {"outputs": [*source["outputs"], *more]}

    def _run(self, ctx: Context, props: DeploymentProperties, action: str) -> Ready | NotReady:
        aim = [action, props.as_dict()]
        if ctx.progress.get("aim") != aim:
            changes = action in ("CREATE", "UPDATE") or "source" not in ctx.data
            source = ctx.data["source"] = (
                self._source(ctx, props) if changes else ctx.data["source"]
            )
            if not _runs_on(source, props, action):
                return Ready()
            self._publish(ctx, props, source, action)
            ctx.progress["aim"] = aim
        deployment = ctx.stoker.deployment()
        if deployment is None:
            raise Failure("its software deployment has been deleted")
        outputs = deployment["output_values"] or {}
        if deployment["status"] == "FAILED":
            errors = ctx.stoker.masked(str(outputs.get("deploy_stderr") or "")).strip()[-1000:]
            ending = f"\nIts errors end:\n{errors}" if errors else ""
            raise Failure(f"Deployment to server failed: {deployment['status_reason']}{ending}")
        if deployment["status"] == "COMPLETE":
            return Ready(outputs)
        return NotReady(_UNTIL_SIGNALLED, f"waiting for the server {props.server} to run {action}")

    def _publish(
        self, ctx: Context, props: DeploymentProperties, source: Mapping[str, Any], action: str
    ) -> None:
        """An agent runs each config id once, so every run gets a config of its own."""
        config_id, silent = str(uuid.uuid4()), props.signal_transport == "NO_SIGNAL"
        values = self._values(source, props) | {
            "deploy_server_id": props.server,
            "deploy_action": action,
            "deploy_stack_id": f"{ctx.stack_name}/{ctx.stack_id}",
            "deploy_resource_name": ctx.name,
            "deploy_signal_transport": props.signal_transport,
        }
        if not silent:
            values["deploy_signal_id"] = f"{signed_url(ctx)}&run={config_id}"
            values["deploy_signal_verb"] = (
                "PUT" if props.signal_transport == "TEMP_URL_SIGNAL" else "POST"
            )
        declared = {each["name"]: each for each in source["inputs"]}
        config = {
            **source,
            "name": props.name or source["name"] or ctx.physical_name,
            "config": self.config_for(source["config"], props, values),
            "inputs": [
                {"type": "String", **declared.get(name, {}), "name": name, "value": value}
                for name, value in values.items()
            ],
        }
        if earlier := ctx.stoker.deployment():
            ctx.stoker.save_config(earlier["config_id"], None)
        ctx.stoker.save_config(config_id, config)
        ctx.stoker.save_deployment(
            {
                "server_id": props.server,
                "config_id": config_id,
                "action": action,
                "status": "COMPLETE" if silent else "IN_PROGRESS",
                "status_reason": "Not waiting for outputs signal"
                if silent
                else "Deploy data available",
                "input_values": self.inputs_of(props),
                "output_values": earlier["output_values"] if earlier else None,
                "updated_at": time.time() if earlier else None,
            }
        )


class StructuredProperties(DeploymentProperties):
    input_key: str = prop(
        "The key that stands for an input in the config.", default="get_input", replaces=True
    )
    input_values_validate: str = prop(
        "STRICT refuses an input that has no value.",
        default="LAX",
        constraints=[AllowedValues(["LAX", "STRICT"])],
        replaces=True,
    )


class StructuredDeployment(SoftwareDeployment):
    """A deployment whose config is a map, in which `{get_input: NAME}` stands for an input."""

    Properties = StructuredProperties

    def config_for(
        self, config: Any, props: StructuredProperties, values: Mapping[str, Any]
    ) -> Any:
        def filled(part: Any) -> Any:
            if isinstance(part, list):
                return list(map(filled, part))
            if not isinstance(part, dict):
                return part
            if len(part) > 1 or not isinstance(name := part.get(props.input_key), str):
                return {key: filled(item) for key, item in part.items()}
            if name not in values and props.input_values_validate == "STRICT":
                raise Failure(f"The Parameter ({name}) was not provided.")
            return values.get(name)

        return filled(config) or {}


def _runs_on(source: Mapping[str, Any], props: DeploymentProperties, action: str) -> bool:
    if source.get("group") == "component" and isinstance(source["config"], dict):
        return any(action in part["actions"] for part in source["config"]["configs"])
    return action in props.actions
