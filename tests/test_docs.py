import re
import subprocess
import sys

import pytest

from tests.support.server import CHECKOUT, EXAMPLES

PAGES = [CHECKOUT / "README.md", *(CHECKOUT / "docs").rglob("*.md")]


@pytest.mark.parametrize("tool", ["type-table", "type-reference"])
def test_what_a_tool_writes_is_current(tool):
    subprocess.run([sys.executable, CHECKOUT / "tools" / tool, "--check"], check=True)


def leads_somewhere(page, link):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
    return anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_every_link_leads_somewhere():
    links = [(p, to) for p in PAGES for to in re.findall(r"\]\((?!http)([^)]+)", p.read_text())]
    assert links and [(page.name, to) for page, to in links if not leads_somewhere(page, to)] == []


def test_the_readme_shows_a_part_of_the_demos_template():
    shown = re.search(r"```yaml\n(.*?)```", (CHECKOUT / "README.md").read_text(), re.S)[1]
    real = iter((EXAMPLES / "web-tier/tier.yaml").read_text().splitlines())
    lines = [line.partition("#")[0].rstrip() for line in shown.splitlines()]
    assert all(line in real for line in filter(None, lines))


def test_the_example_type_is_deployed_repaired_and_deleted(engine, tmp_path):
    names = {"__name__": __name__}
    exec(
        re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/extending.md").read_text(), re.S)[1],
        names,
    )
    engine.runtime.catalog("local")._classes.update(names["TYPES"])
    (folder := tmp_path / "notes").mkdir()
    engine.up(f"""
    convergence: {{drift: repair}}
    resources: {{note: {{type: My::Note, properties: {{folder: {folder}, text: hello}}}}}}
    """)
    (note,) = folder.iterdir()
    note.write_text("tampered")
    engine.look()
    assert note.read_text() == "hello"
    engine.down()
    assert not note.exists()
