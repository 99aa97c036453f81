import pytest

from stoker.hot.limits import TooLarge
from stoker.hot.patterns import compile_pattern

UUID = "[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}"


@pytest.mark.parametrize(
    "pattern",
    [
        f"[0-9a-f]{{32}}[:/]{UUID}",
        f"(?x){UUID}(,{UUID})*  # a list",
        f"[[:alpha:]]+{UUID}{UUID}",
        "[a-z]{,63}[:][a-z]{,63}/[a-z]{,63}",
        r"((\d{1,3}\.){3}\d{1,3},?){1,200}",
    ],
)
def test_an_ordinary_pattern_is_compiled(pattern):
    assert compile_pattern(pattern).pattern == pattern


@pytest.mark.parametrize("start", ["", "(?x)", "(?#[)", "[[:alpha:](]"])
@pytest.mark.parametrize("repeat", ["+", "{1,2}", "{2}", "{0009999}"])
def test_one_that_would_be_written_out_to_a_huge_size_is_refused(start, repeat):
    with pytest.raises(TooLarge):
        compile_pattern(start + "(?:" * 18 + "a" + f"){repeat}" * 18)
