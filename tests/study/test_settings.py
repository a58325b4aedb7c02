import pytest
from hypothesis import given
from hypothesis import strategies as st

from obligor import ObligorError
from obligor.study.file import load_study
from obligor.study.formula import formula_text, parse_formula


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('targte = "x"', "unknown setting 'targte'. Did you mean 'target'"),
        ("[binning]\nmax_bin = 3", "binning: unknown setting 'max_bin'. Did you mean 'max_bins'"),
        (
            "[binning]\nmax_bins = 1",
            r"binning.max_bins: should be greater than or equal to 2 \(got '1'\)",
        ),
        ("[bins.x]\ncuts = [2, 1]", "bins.x: cuts must rise"),
        ("[bins.x]\nshape = 'up'", "bins.x.shape: should be 'auto', 'ascending'"),
        ("[scale]\nmethod = 'linear'", "needs a range"),
        ("[derived]\ny = 'a ** 2'", "derived.y: cannot read the formula"),
        ("date = “x”", "not valid TOML"),
    ],
)
def test_faults_name_the_key(tmp_path, text, message):
    (path := tmp_path / "s.toml").write_text(f'data = "a.csv"\ntarget = "bad"\n{text}', "utf-8-sig")
    with pytest.raises(ObligorError, match=f"s.toml.*{message}"):
        load_study(path)


def test_paths_are_relative_to_the_study(tmp_path):
    (path := tmp_path / "s.toml").write_text('data = "in/a.csv"\ntarget = "bad"')
    assert load_study(path).data == tmp_path.resolve() / "in" / "a.csv"


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os')",
        "a.b",
        "a[0]",
        "a if b else c",
        "a # b",
        "1 + 2",
        "abs(a, b)",
        "f(a)",
        "a < b",
        "1e999 * a",
        "℘0 + a",
        "℘9",
        "a + \ud800",
        "-" * 1500 + "a",
        "months_between(a + 1, b)",
    ],
)
def test_formulas_outside_the_grammar_are_refused(text):
    with pytest.raises(ValueError, match=r"formula|function|takes"):
        parse_formula(text)


@given(
    st.text("ab1.e`() +-*/,_#\0\\'", max_size=14) | st.sampled_from(["class/`a b`", "max(a,-1e-3)"])
)
def test_any_text_is_refused_or_survives_a_round_trip(text):
    try:
        tree = parse_formula(text)
    except ValueError:
        return
    assert parse_formula(formula_text(tree)) == tree
