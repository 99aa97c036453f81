import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stoker.testing import check_contract
from tests.support.server import EXAMPLES

PLUGIN = EXAMPLES / "plugin"


def test_it_is_installed_as_a_package_and_links_servers(stoker, tmp_path):
    assert len((PLUGIN / "stoker_rosters.py").read_text().splitlines()) < 100
    install = [sys.executable, "-m", "pip", "install", "-q", "--target", tmp_path / "site", PLUGIN]
    subprocess.run(install, check=True)
    stoker.env["PYTHONPATH"] = f"{tmp_path / 'site'}:{stoker.env.get('PYTHONPATH', '')}".strip(":")
    (parent := tmp_path / "rosters").mkdir()
    for count in (2, 1):
        given = ("-p", f"parent={parent}", "-p", f"count={count}")
        stoker.run("up", "r", PLUGIN / "roster.yaml", *given, "--yes")
        addresses = stoker.json("outputs", "r")["addresses"]
        listed = {path.read_text() for path in parent.glob("*/*")}
        assert len(addresses) == count and listed == {"Our servers", *addresses}
    stoker.run("down", "r")
    assert not list(parent.iterdir())


def tried(folder, plugin_dir):
    check_contract(
        "Example::Roster",
        {"parent": str(folder), "title": "one"},
        changes={"title": "two"},
        census=lambda: sorted(path.read_text() for path in folder.glob("*/TITLE")),
        tampering=[lambda path: Path(path, "TITLE").write_text("edited"), shutil.rmtree],
        plugin_dir=plugin_dir,
    )


def test_it_keeps_the_contract_beside_a_plugin_that_is_broken(tmp_path):
    plugins = shutil.copytree(PLUGIN, tmp_path / "plugins")
    (plugins / "broken.py").write_text("import what_is_not_there")
    tried(tmp_path, plugins)


def test_the_contract_fails_a_type_that_sees_no_drift(tmp_path):
    module = shutil.copytree(PLUGIN, tmp_path / "plugins") / "stoker_rosters.py"
    module.write_text(module.read_text() + "Roster.observe = lambda *given: Observed()\n")
    with pytest.raises(AssertionError, match="a change from outside was not noticed"):
        tried(tmp_path, module.parent)
