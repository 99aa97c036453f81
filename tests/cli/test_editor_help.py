import json
import shlex
import subprocess

import click
import jsonschema
import pytest

from stoker.cli.main import stoker as command
from stoker.hot.yaml_reader import read_yaml
from tests.operating.cluster import PLUGINS
from tests.support.heat import HeatStack, template
from tests.support.server import BIN, EXAMPLES, Stoker


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    printed = Stoker(tmp_path_factory.mktemp("schema")).run("schema", "--plugin-dir", PLUGINS)
    jsonschema.Draft7Validator.check_schema(schema := json.loads(printed.stdout))
    return jsonschema.Draft7Validator(schema)


def test_the_schema_takes_every_example(editor):
    read = (read_yaml(path.read_text()).data for path in EXAMPLES.rglob("*.yaml"))
    templates = [each for each in read if "heat_template_version" in each]
    assert len(templates) > 10
    for each in templates:
        editor.validate(each)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("{type: OS::Nova::Server, properties: {flavor: a}}", ("flavor", "flavour")),
        ("{type: OS::Nova::Server, properties: {flavor: {get_param: a}}}", ("param", "parm")),
        ("{type: OS::Nova::Server, properties: {networks: [{port: a}]}}", ("port", "prot")),
        ("{type: OS::Nova::Server, properties: {user_data_format: RAW}}", ("RAW", "ROAR")),
        ("{type: Counted::Thing, properties: {port: '80'}}", ("80", "eighty")),
        (
            "{type: own.yaml, properties: {any: 1}, convergence: {drift: repair}}",
            ("repair", "mend"),
        ),
        ("{type: OS::Heat::None, hooks: [{events: [pre-create], url: a}]}", ("pre-", "mid-")),
        ("{type: OS::Heat::None, depends_on: a}", ("depends_on", "depends")),
    ],
)
def test_the_schema_finds_a_mistake(editor, right, wrong):
    editor.validate(template(f"resources: {{r: {right}}}"))
    assert not editor.is_valid(template(f"resources: {{r: {right.replace(*wrong)}}}"))


def completed(stoker, line):
    script = f"""
    eval "$(stoker completion bash)"
    COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
    _stoker_completion stoker; echo "${{COMPREPLY[@]}}"
    """
    env = stoker.env | {"PATH": f"{BIN}:{stoker.env['PATH']}"}
    done = subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True)
    assert done.stderr == ""
    return done.stdout.split()


def test_bash_completes_commands_flags_stacks_and_resources(stoker):
    assert completed(stoker, "stoker sc") == ["scale", "schema"]
    assert completed(stoker, "stoker up --repa") == ["--repair"]
    assert completed(stoker, "stoker show s") == [] and not stoker.home.exists()
    resources = "resources: {group: {type: OS::Heat::None}, 'g; ls': {type: OS::Heat::None}}"
    stack = HeatStack(stoker.serve().http(), resources)
    assert completed(stoker, "stoker show s") == [stack.name]
    assert completed(stoker, f"stoker scale {stack.name} g") == ["group"]


def commands(group=command, path=("stoker",)):
    yield path, group
    context = click.Context(group)
    for name in group.list_commands(context) if isinstance(group, click.Group) else ():
        yield from commands(group.get_command(context, name), (*path, name))


def test_each_commands_help_has_an_example_with_flags_that_exist():
    for path, each in commands():
        examples = each.help.partition("Example")[2]
        assert " ".join(path) in examples, path
        if not isinstance(each, click.Group):
            flags = {flag for param in each.params for flag in (*param.opts, *param.secondary_opts)}
            for line in examples.splitlines():
                own = line.partition(" ".join(path))[2].partition(" -- ")[0].partition("|")[0]
                used = {word for word in shlex.split(own.partition(")")[0]) if word[:1] == "-"}
                assert used <= flags, line
