"""Running Puppet's compiler, with no network and none of this machine's own files."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from stoker.plugin import Failure

MODULE_PATH = "STOKER_PUPPET_MODULEPATH"
NODE = "node.stoker.invalid"
_DEBIAN_MODULE_PATH = "/etc/puppet/code/modules:/usr/share/puppet/modules"
_TIMEOUT = 240
_LIMITS = (f"--data={2 * 2**30}", f"--fsize={64 * 2**20}", "--core=0")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/opt/puppetlabs")
_SYSTEM_FILES = ("/etc/alternatives", "/etc/os-release", "/etc/debian_version")
_COMPILER_SLOTS = threading.Semaphore(max(1, (os.cpu_count() or 1) // 2))


def _module_path() -> list[str]:
    given = (os.environ.get(MODULE_PATH) or _DEBIAN_MODULE_PATH).split(":")
    return [os.path.realpath(each) for each in given if each and Path(each).is_dir()]


def fingerprint(*inputs: Any) -> str:
    """Return a hash that changes with the inputs, and with any file of the modules."""
    digest, seen = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()), set()
    for top in _module_path():
        for folder, folders, files in os.walk(top, followlinks=True):
            if (real := os.path.realpath(folder)) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if name not in (".git", "spec"))
            for path in filter(os.path.exists, (f"{folder}/{name}" for name in sorted(files))):
                found = Path(path).stat()
                digest.update(os.fsencode(f"{path} {found.st_size} {found.st_mtime_ns}\n"))
    return digest.hexdigest()


def catalog(
    known_as: str, manifest: str, layers: Sequence[Mapping[str, Any]], facts: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Compile the catalog and return its resources. `known_as` is the fingerprint."""
    with _COMPILER_SLOTS:
        return _compiled(known_as, manifest, json.dumps([layers, facts]))


@functools.lru_cache(maxsize=32)
def _compiled(known_as: str, manifest: str, data: str) -> list[dict[str, Any]]:
    puppet = shutil.which("puppet", path="/usr/bin:/usr/local/bin:/opt/puppetlabs/bin")
    if not (puppet and shutil.which("bwrap")):
        raise Failure("Stoker's machine needs the packages puppet-agent and bubblewrap")
    with tempfile.TemporaryDirectory(prefix="stoker-puppet-") as name:
        _write_inputs(inputs := Path(name, "in"), manifest, *json.loads(data))
        with Path(name, "out").open("w+b") as out, Path(name, "err").open("w+b") as err:
            command = [*_sandbox(inputs), "prlimit", *_LIMITS, puppet, *_arguments()]
            try:
                status = subprocess.call(
                    command, stdin=subprocess.DEVNULL, stdout=out, stderr=err, timeout=_TIMEOUT
                )
            except subprocess.TimeoutExpired:
                raise Failure(f"Puppet did not finish within {_TIMEOUT} s") from None
        said, complaints = (Path(name, n).read_text(errors="replace") for n in ("out", "err"))
    if status:
        first = re.search(r"^(?:Error|bwrap): (.*)", complaints, re.M) or re.match(
            "(.+)", complaints
        )
        reason = first[1] if first else f"it ends with status {status}"
        reason = reason.replace("file: /in/site.pp", "manifest").replace(f" on node {NODE}", "")
        raise Failure(f"Puppet: {reason}")
    try:
        return list(json.loads(said.splitlines()[-1])["resources"])
    except (ValueError, LookupError, TypeError):
        raise Failure("Puppet's answer is not a catalog") from None


def _write_inputs(folder: Path, manifest: str, layers: list[Any], facts: dict[str, Any]) -> None:
    """Write each input as JSON, so that no value can be taken for Puppet's syntax."""
    names = [f"{index}.json" for index in range(len(layers))]
    level = {"name": "hieradata", "data_hash": "json_data", "datadir": "/in", "paths": names}
    files = {
        "site.pp": manifest,
        "passwd": "root:x:0:0::/tmp:/bin/false\nnobody:x:65534:65534::/tmp:/bin/false\n",
        "hiera.yaml": json.dumps({"version": 5, "hierarchy": [level] if names else []}),
        f"facts/{NODE}.json": json.dumps({"name": NODE, "values": facts}),
        **{name: json.dumps(layer) for name, layer in zip(names, layers, strict=True)},
    }
    (folder / "facts").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def _sandbox(inputs: Path) -> list[str]:
    modules = _module_path()
    linked = [os.path.realpath(each) for top in modules for each in Path(top).iterdir()]
    outside = [
        each for each in linked if not each.startswith(("/usr/", *(f"{m}/" for m in modules)))
    ]
    return [
        *("bwrap", "--unshare-all", "--unshare-user", "--uid", "65534", "--gid", "65534"),
        *("--cap-drop", "ALL", "--die-with-parent", "--new-session", "--clearenv"),
        *("--hostname", NODE, "--proc", "/proc", "--dev", "/dev"),
        *("--size", str(256 * 2**20), "--tmpfs", "/tmp"),
        *(
            word
            for path in (*_SYSTEM, *_SYSTEM_FILES, *modules, *outside)
            for word in ("--ro-bind-try", path, path)
        ),
        *("--ro-bind", str(inputs), "/in", "--chdir", "/tmp"),
        *("--ro-bind", str(inputs / "passwd"), "/etc/passwd"),
        *("--remount-ro", "/", "--remount-ro", "/dev"),
        *("--setenv", "PATH", "/usr/bin:/bin", "--setenv", "HOME", "/tmp"),
        *("--setenv", "LANG", "C.UTF-8"),
    ]


def _arguments() -> list[str]:
    return [
        *("catalog", "find", NODE, "--terminus", "compiler", "--render-as", "json"),
        *("--facts_terminus", "json", "--client_datadir", "/in", "--server_datadir", "/in"),
        *("--manifest", "/in/site.pp", "--hiera_config", "/in/hiera.yaml"),
        *("--modulepath", ":".join(_module_path()) or "/in/none", "--certname", NODE),
        *("--color", "false", "--log_level", "err"),
    ]
