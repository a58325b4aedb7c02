"""Put a selected model together as a card, with its baseline and the fate of every column."""

from typing import Any

from obligor.card.derived import needed_by
from obligor.card.inputs import measured_inputs
from obligor.card.model import Card
from obligor.card.parts import Fate, Outcome
from obligor.card.rules import inputs_of
from obligor.card.scale import Calibration
from obligor.card.scoring import Coded
from obligor.data.names import name_key
from obligor.engine import Batch
from obligor.errors import ObligorError, listed
from obligor.fitting.baseline import free_points, with_baseline
from obligor.fitting.candidates import Candidates
from obligor.fitting.design import Design
from obligor.fitting.filters import blank_share
from obligor.fitting.input_profile import input_profiles
from obligor.fitting.points import Additive, scaled_parts
from obligor.fitting.prepare import Prepared
from obligor.fitting.screening import Verdict
from obligor.study.stages import Calibrating

_STATUSES = ("on the card", "dropped", "held out")
_PENALISED = (
    "Some bins separate goods from bads completely, so the coefficients were shrunk to stay finite."
)


def assemble(
    prepared: Prepared[Any],
    candidates: Candidates,
    model: Additive,
    calibration: Calibration | None = None,
) -> Card:
    """The card of a selected model."""
    recipe, loans = prepared.recipe, prepared.loans
    scale, base, characteristics = scaled_parts(model, recipe.scale, calibration)
    scored = [name for each in characteristics for name in each.inputs]
    derived, inputs = needed_by(scored, prepared.derived)
    parts = {
        "inputs": measured_inputs(inputs, loans.types, candidates.rows),
        "derived": derived,
        "characteristics": characteristics,
        "base": base,
        "scale": scale,
        "calibration": calibration,
        "intercept": model.intercept,
        "outcome": Outcome(
            column=recipe.target,
            bad=loans.coding.bad,
            good=loans.coding.good,
            horizon=recipe.horizon,
            event_date=recipe.outcome.event_date,
            weight=recipe.weight,
            count=recipe.count,
            sampling_ratio=recipe.calibration.sampling_ratio,
            label=recipe.label,
            behaviour=recipe.behaviour,
        ),
        "id": recipe.id,
        "columns": _fates(prepared.columns, candidates, model, bool(recipe.behaviour)),
    }
    try:
        card = Card.checked(parts)
    except ObligorError as error:
        raise ObligorError(f"The card cannot be made: {error} Check the scale.") from None
    return _with_baseline(card, candidates, model.design, recipe.calibration)


def _with_baseline(card: Card, candidates: Candidates, design: Design, stated: Calibrating) -> Card:
    def code(batch: Batch) -> Coded:
        return Coded([batch[each.name].to_numpy() for each in card.characteristics], [], 0.0, {})

    bad_rate, totals = stated.bad_rate, design.totals
    if ratio := stated.sampling_ratio:
        bad_rate = totals.bad_weight / (totals.bad_weight + totals.good_weight / ratio)
    inputs = input_profiles(card, candidates.rows)
    return with_baseline(
        card, design.rows, code, inputs, bad_rate=bad_rate, fitted=free_points(card)
    )


def _fates(
    columns: tuple[str, ...], candidates: Candidates, model: Additive, behavioural: bool
) -> list[Fate]:
    """A behavioural card is meant to use what is known after lending, so it gets no warning."""
    fates, regression = [], model.regression
    on_card = {each.name: each for each in model.bins}
    inputs = {name: inputs_of(each.rules) for name, each in on_card.items()}
    for name in columns:
        pairs = [n for n, used in inputs.items() if n != name and name in used]
        held, dropped = candidates.held_out.get(name), None if pairs else model.dropped.get(name)
        verdict = held or dropped or Verdict("", f"Scored in {listed(pairs)}." if pairs else "")
        figures: dict[str, Any] = {
            "iv_noise": model.noise.get(name),
            "vif": regression and regression.vifs.get(name),
        }
        notes: list[str] = []
        if tally := candidates.tallies.get(name):
            figures |= {"blank_share": blank_share(tally), "distinct": tally.distinct}
        if binned := on_card.get(name) or candidates.bins.get(name):
            figures |= {"iv": binned.iv, "gini": binned.gini, "cramers_v": binned.cramers_v}
            notes += [] if held else binned.notes
        if behavioural and name != "origination_score":  # computed features hold no codes
            notes = [note for note in notes if "special code" not in note]
        if regression and (first := regression.first_estimates.get(name)):
            figures |= {"first_coefficient": round(first.value, 4), "first_p": first.p}
        if not behavioural and (warning := candidates.warnings.get(name)):
            notes.append(f"A candidate only because it is listed. {warning}")
        if regression and regression.model.penalised and name == regression.names[0]:
            notes.append(_PENALISED)
        status = "held out" if held else "dropped" if dropped else "on the card"
        fates.append(
            Fate(column=name, status=status, notes=tuple(notes), **verdict._asdict(), **figures)
        )
    return sorted(
        fates, key=lambda f: (_STATUSES.index(f.status), -(f.iv or 0), name_key(f.column))
    )
