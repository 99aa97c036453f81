import re
import subprocess
import sys

from tests.support.server import CHECKOUT

PAGES = [CHECKOUT / "README.md", *(CHECKOUT / "docs").glob("*.md")]


def test_the_table_of_types_is_current():
    subprocess.run([sys.executable, CHECKOUT / "tools/type-table", "--check"], check=True)


def test_every_link_leads_somewhere():
    links = [(p, to) for p in PAGES for to in re.findall(r"\]\((?!http)([^)#]+)", p.read_text())]
    assert (
        links and [(page.name, to) for page, to in links if not (page.parent / to).exists()] == []
    )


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
