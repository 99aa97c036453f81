import pytest

from tests.hot.rig import HEAD, Checked, evaluated


def test_a_problem_is_shown_as_a_compiler_would():
    checked = Checked("""
    resources:
      secret:
        type: OS::Heat::RandomString
        properties:
          lenght: 3
    """)
    assert checked.text.splitlines() == [
        'error: OS::Heat::RandomString has no property "lenght"',
        "  --> main.yaml:6:7  (resources.secret)",
        "   |",
        " 6 |       lenght: 3",
        '   |       ^^^^^^ did you mean "length"?',
    ]


def test_all_problems_come_in_one_run_through_nested_templates():
    checked = Checked(
        """
        parameters: {n: {type: integer}}
        resources:
          a: {type: OS::Heat::Valeu}
          b: {type: inner.yaml, depends_on: c}
          c: {type: OS::Heat::None}
        """,
        files={"inner.yaml": HEAD + "resources: {x: {type: OS::Heat::Value}}"},
    )
    places = [(report.file, report.line) for report in checked.errors]
    assert places == [("main.yaml", 2), ("main.yaml", 4), ("inner.yaml", 2)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("outputs: {a: {value: 1}, a: {value: 2}}", "given twice"),
        ("outputs: {a: {value: {get_atr: [r, a]}}}", 'did you mean "get_attr"'),
        ("resources: {r: {type: OS::Heat::None, update_policy: {a: 1}}}", "has no effect"),
    ],
)
def test_what_heat_lets_through_gets_a_warning(text, said):
    checked = Checked(text)
    assert checked.only().severity == "warning" and said in checked.text


@pytest.mark.parametrize(
    ("name", "said"),
    [("OS::Trove::Instance", "is not supported yet"), ("OS::Nova::Sever", "could not be found")],
)
def test_a_type_that_heat_has_is_never_called_unknown(name, said):
    assert said in Checked(f"resources: {{r: {{type: {name}}}}}").only().message


@pytest.mark.parametrize(
    ("constraint", "good", "bad"),
    [
        ("length: {max: 2}", "ab", "abc"),
        ("allowed_values: [a]", "a", "b"),
        ("allowed_pattern: 'a+'", "aa", "aab"),
        ("custom_constraint: net_cidr", "10.0.0.0/8", "10.0.0.0/33"),
    ],
)
def test_a_constraint_names_its_parameter(constraint, good, bad):
    text = f"parameters: {{p: {{type: string, constraints: [{constraint}]}}}}"
    Checked(text, p=good).clean()
    assert "Parameter 'p' is invalid" in Checked(text, p=bad).only().message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("```yaml\nheat_template_version: rocky\n```", "Markdown fence"),
        ("heat_template_version:\xa0rocky\ndescription: a", "line 1 has a no-break space"),
        ('// mine\n{"heat_template_version": "rocky"}', 'line 1 starts with "//"'),
    ],
)
def test_a_pasted_file_gets_a_message_that_names_the_cause(text, cause):
    assert cause in Checked(text).only().hint


def test_environments_merge_by_their_strategies():
    text = "parameters: {p: {type: json}}\noutputs: {p: {value: {get_param: p}}}"
    first = "parameters: {p: {a: [1]}}\nparameter_merge_strategies: {p: deep_merge}"
    assert Checked(text, first, "parameters: {p: {a: [2]}}").clean() == {"p": {"a": [1, 2]}}


def test_a_resources_own_mapping_wins_over_a_wildcard():
    environment = """
    resource_registry:
      My::*: OS::Heat::*
      resources: {quiet: {My::Value: OS::Heat::None}}
    """
    checked = Checked("resources: {quiet: {type: My::Value}, loud: {type: My::Value}}", environment)
    assert checked.only().within == "resources.loud"


def test_an_alias_bomb_is_refused():
    rows = [f"  l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 12)]
    checked = Checked("\n".join(["description:", "  l0: &l0 x", *rows]))
    assert "over" in checked.errors[0].message


def test_a_template_that_includes_itself_is_refused():
    text = HEAD + "resources: {a: {type: me.yaml}, b: {type: me.yaml}}"
    assert "Recursion depth" in Checked(text, files={"me.yaml": text}).only().message


@pytest.mark.parametrize(
    "call",
    [
        {"repeat": {"for_each": {key: list(range(100)) for key in "ABC"}, "template": "ABC"}},
        {"yaql": {"expression": "range(0, 1000000000).sum()"}},
    ],
)
def test_a_function_stops_at_its_limit(call, monkeypatch):
    monkeypatch.setattr("stoker.hot.limits.YAQL_SECONDS", 0.2)
    checked = evaluated(call)
    assert checked.reports and not isinstance(checked.outputs["it"], list | int)


@pytest.mark.parametrize(
    ("source", "endless"),
    [
        *((each, True) for each in ("sequence()", "[1].cycle()", "1.repeat()", "range(999999)")),
        ("range(0, pow(9, 99))", True),
        *((each, False) for each in ("range(3)", "range(1, 4)", "1.repeat(3)", "[1, 2, 3]")),
    ],
)
def test_only_an_endless_sequence_shortens_the_time_that_yaql_has(source, endless, monkeypatch):
    monkeypatch.setattr("stoker.hot.limits.YAQL_ENDLESS_SECONDS", 0)
    checked = evaluated({"yaql": {"expression": f"{source}.take(3).len()"}})
    assert ["ran for over 0 s" in each.message for each in checked.reports] == [True] * endless
    assert evaluated({"yaql": {"expression": "[1].len()"}}).outputs["it"] == 1


def test_a_problem_has_the_same_place_in_a_large_file_as_in_a_small_one():
    text = HEAD + "resources:\n  a: {type: OS::Heat::Value, properties: {valeu: [1]}}\nwrong: 1\n"
    small, large = (Checked(text + "#" * size).reports for size in (1, 2**20))
    assert small == large and {each.line for each in small} == {3, 4}
