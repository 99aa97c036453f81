"""A case's request, with the files that its template names."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import yaml

Json = dict[str, Any]


class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Dates stay text, as in Heat's client."""


Loader.add_constructor("tag:yaml.org,2002:timestamp", Loader.construct_scalar)


def bundle(path: Path, root: Path, files: dict[str, str]) -> Json:
    """Parse a template and put what it refers to in `files`, as Heat's client does."""

    def include(reference: str, is_template: bool) -> str:
        if "://" in reference:
            raise FileNotFoundError(reference)
        target = (path.parent / reference).resolve()
        key = f"file:///corpus/{target.relative_to(root)}"
        if key not in files:
            files[key] = ""
            files[key] = (
                json.dumps(bundle(target, root, files))
                if is_template
                else target.read_text(errors="replace")
            )
        return key

    def visit(node: Any) -> None:
        if isinstance(node, list):
            for item in node:
                visit(item)
        elif isinstance(node, dict):
            for key, value in node.items():
                if not isinstance(value, str):
                    visit(value)
                elif key == "get_file":
                    node[key] = include(value, is_template=False)
                elif key == "type" and value.endswith((".yaml", ".template")):
                    node[key] = include(value, is_template=True)

    # Through JSON, so that a YAML alias is not rewritten twice.
    template = json.loads(json.dumps(yaml.load(path.read_bytes(), Loader)))
    visit(template)
    return dict(template)


def request_body(case: Json, root: Path) -> Json:
    files = dict(case.get("files", {}))
    template = case.get("template") or bundle(root / case["path"], root, files)
    environment = dict(case.get("environment", {}))
    if "path" in case and "resource_registry" in environment:
        registry = dict(environment["resource_registry"])
        for name, target in registry.items():
            if target.endswith(".yaml"):
                registry[name] = key = f"file:///corpus/{target}"
                files[key] = json.dumps(bundle(root / target, root, files))
        environment["resource_registry"] = registry
    return {
        "template": template,
        "files": files,
        "environment": environment,
        "parameters": case.get("parameters", {}),
    }
