"""Write a proposed study, with comments, for the modeller to confirm."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit

from obligor.errors import ObligorError, counted, quoted
from obligor.files import refuse_to_overwrite, write_text
from obligor.fitting.filters import blank_share
from obligor.study.file import relative_path, study_path
from obligor.study.settings import given
from obligor.study.values import Settings
from obligor.workflows.proposal import Proposal, propose

_MOST_OUTCOME_VALUES = 12


def init(
    data: str | os.PathLike[str],
    out: str | os.PathLike[str] = "study.toml",
    *,
    force: bool = False,
    **settings: Any,
) -> Proposal:
    """Profile a loan file and write a study for it. Keywords such as `target` are kept."""
    out = Path(out).expanduser()
    refuse_to_overwrite(out, force, inputs=[data])
    if study_path(out) is None:
        raise ObligorError(f"{out.name}: a study is written as .toml.")
    proposal = propose(Path(data).expanduser(), given(settings))
    lines = [*_heading(proposal, out), *_outcome(proposal), *_roles(proposal)]
    write_text(out, "\n".join([*lines, *_features(proposal), *_sections(proposal)]) + "\n")
    return proposal


def _value(value: Any) -> str:
    return str(tomlkit.item(list(value) if isinstance(value, tuple) else value).as_string())


def _setting(key: str, value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key}.{_setting(inner, each)}" for inner, each in value.items())
    return f"{tomlkit.key(key).as_string()} = {_value(value)}"


def _comment(text: str) -> str:
    return "# " + "".join(each if each.isprintable() else " " for each in text)


def _heading(proposal: Proposal, out: Path) -> Iterator[str]:
    assert proposal.study.data is not None
    totals = proposal.totals
    yield _comment(
        f"A study proposed from {counted(totals.loans, 'loan')}. Check each choice, then:"
    )
    yield _comment(f"    obligor build {out.name} --out run")
    yield ""
    yield _setting("data", relative_path(proposal.study.data, out.parent))
    yield ""


def _outcome(proposal: Proposal) -> Iterator[str]:
    study = proposal.study
    yield "# The outcome. Values that are neither bad nor good are left out. The column holds:"
    for value, count in proposal.outcome_values.most_common(_MOST_OUTCOME_VALUES):
        yield _comment(f"{count:>11,}  {quoted(value, 80)}")
    yield _setting("target", study.target)
    if not proposal.coding_is_known:
        yield "# Nothing shows which values are bad. Fill in these two lines:"
        yield from ("bad = []", "good = []")
    else:
        yield from (
            _setting(key, values) for key in ("bad", "good") if (values := getattr(study, key))
        )
    yield ""


def _roles(proposal: Proposal) -> Iterator[str]:
    study = proposal.study
    yield "# The date of the lending decision. The latest loans are kept as an out-of-time test."
    example = next((n for n, type_ in proposal.types.items() if type_.kind == "date"), "...")
    yield _setting("date", study.date) if study.date else _comment(_setting("date", example))
    yield from (
        _setting(key, name) for key in ("id", "weight", "count") if (name := getattr(study, key))
    )
    for name, verdict in proposal.candidates.held_out.items():
        if verdict.step == "weight" and not study.weight:
            yield _comment(f"{_setting('weight', name)}  # if this is a sampling weight")
    if study.special:
        yield _setting("special", study.special)
    yield ""


def _features(proposal: Proposal) -> Iterator[str]:
    found, features = proposal.candidates, proposal.features
    held = sorted(
        (verdict.step, name) for name, verdict in found.held_out.items() if verdict.step != "role"
    )
    types = proposal.types
    usable = [name for _, name in held if name in types and types[name].kind != "date"]
    width = min(32, max(len(_value(name)) for name in [*features, *usable, ""]) + 1)
    yield "# The candidates, strongest first. Confirm that each is known when you decide on a loan."
    yield "features = ["
    for name in features:
        blanks = blank_share(found.tallies[name])
        facts = f"IV {found.bins[name].iv:.3f}" + f", {blanks:.0%} blank" * (blanks >= 0.01)
        yield f"    {_value(name) + ',':<{width + 2}}  # {facts}"
    if usable:
        yield "\n    # Held out. To make one a candidate, remove the # before it."
    for name in usable:
        yield "    " + _comment(f"{_value(name) + ',':<{width}}  # {found.held_out[name].reason}")
    yield "]"
    for _, name in held:
        if name not in usable:
            yield _comment(f"Not usable: {quoted(name)}. {found.held_out[name].reason}")
    if empty := len(found.ranked()) - len(features):
        yield f"# Not usable: {counted(empty, 'column')} with no values."


def _sections(proposal: Proposal) -> Iterator[str]:
    study = proposal.study
    yield "\n[derived]"
    yield '# loan_to_income = "amount / income"  # list a new feature above, too'
    yield from (_setting(name, formula) for name, formula in study.derived.items())
    for name, codes in proposal.codes.items():
        yield f"\n[bins.{tomlkit.key(name).as_string()}]"
        shown = [int(code) if code.is_integer() else code for code in codes]
        yield f"{_setting('special', shown)}  # these look like codes, not amounts"
    for section in ("read", "stages", "binning", "scale"):
        yield f"\n[{section}]"
        yield from _defaults(getattr(study, section), commented=section != "read")


def _defaults(settings: Settings, commented: bool) -> Iterator[str]:
    """What was set, then each other default as a comment with its meaning."""
    for key, field in type(settings).model_fields.items():
        value = getattr(settings, key)
        if key in settings.model_fields_set and value not in (None, (), {}):
            yield _setting(key, value)
        elif commented and value is not None:
            yield _comment(f"{_setting(key, value):<28}# {field.description}")
