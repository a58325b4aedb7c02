"""Take the candidates through every step of selection to a fitted model."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from obligor.arrays import Floats
from obligor.card.parts import Estimate
from obligor.data.column_type import ColumnType
from obligor.errors import ObligorError, counted, quoted
from obligor.fitting import filters, redundancy
from obligor.fitting.candidates import Candidates
from obligor.fitting.design import Derivatives, Design
from obligor.fitting.forward import crowded_out
from obligor.fitting.regression import Regression, regress
from obligor.fitting.screening import Verdict
from obligor.fitting.stepwise import restricted, stepwise
from obligor.study.selection import Selection

# The first model only has to be near enough for its Hessian to rank the terms.
_ROUGH_STEP = 0.01
# Correlations take time and memory by the square of the candidates.
_MOST_CANDIDATES = 1000


class NothingLeftError(ObligorError):
    """Every candidate was dropped."""


@dataclass(frozen=True)
class Selected:
    """The model, and what happened to the candidates on the way to it."""

    names: list[str]
    model: Regression
    design: Design
    dropped: dict[str, Verdict]
    noise: dict[str, float]
    vifs: dict[str, float]
    first_estimates: dict[str, Estimate]


def select(candidates: Candidates, types: Mapping[str, ColumnType], limits: Selection) -> Selected:
    """The number of passes over the rows does not depend on the number of candidates."""
    dropped, noise = filtered(candidates, limits)
    names = [name for name in candidates.ranked() if name not in dropped]
    names.sort(key=lambda name: name not in limits.keep)
    weaker = Verdict("IV", f"{_MOST_CANDIDATES:,} candidates have a higher IV.")
    dropped |= {name: weaker for name in names[_MOST_CANDIDATES:] if name not in limits.keep}
    names = [name for name in names if name not in dropped]
    require_some(names, candidates, dropped)
    bins = [candidates.bins[name] for name in names]
    design = Design.of(candidates.rows, bins, types, candidates.totals, candidates.memo)

    flat = design.derivatives(names, np.append(design.log_odds, np.zeros(len(names))))
    found = _correlations(flat, names)
    dropped |= redundancy.correlated(found, limits.max_correlation, limits.keep)
    if limits.redundancy == "clusters":
        dropped |= redundancy.clustered(found.without(dropped), limits.max_eigenvalue, limits.keep)
    max_vif = limits.max_vif if limits.redundancy == "vif" else redundancy.DEPENDENT
    dropped |= redundancy.inflated(found.without(dropped), max_vif, limits.keep)
    places = [0, *(at for at, name in enumerate(names, start=1) if name not in dropped)]
    dropped |= crowded_out(design, found.without(dropped).names, flat.among(places), limits)
    found = found.without(dropped)

    names = found.names
    model = regress(partial(design.derivatives, names), _first_guess(design, found), _ROUGH_STEP)
    first_estimates = dict(zip(names, model.estimates()[1:], strict=True))
    leaving = stepwise(model, names, limits)
    while True:
        dropped |= leaving
        staying = [name for name in names if name not in leaving]
        require_some(staying, candidates, dropped)
        start = restricted(model, names, staying).coefficients
        names, model = staying, regress(partial(design.derivatives, staying), start)
        # The exact fit can push a borderline term over a limit.
        if not (leaving := stepwise(model, names, limits)):
            break
    vifs = found.vifs() | found.among(names).vifs()
    return Selected(names, model, design, dropped, noise, vifs, first_estimates)


def filtered(
    candidates: Candidates, limits: Selection
) -> tuple[dict[str, Verdict], dict[str, float]]:
    """The candidates that fail a limit alone, and the IV that each needed to beat noise."""
    for name in limits.keep:
        if not (binned := candidates.bins[name]).separates:
            raise ObligorError(
                f"selection.keep cannot hold: {quoted(name)} has one bin, so it cannot earn "
                f"points. Give it cuts or groups. {' '.join(binned.notes)}".strip()
            )
    free = [name for name in candidates.ranked() if name not in limits.keep]
    verdicts = {name: filters.profile_verdict(candidates.tallies[name], limits) for name in free}
    tested = {name: candidates.bins[name] for name in candidates.ranked() if not verdicts.get(name)}
    noise = filters.noise_levels(tested, candidates.tallies, limits.noise_rate)
    for name in free:
        verdicts[name] = verdicts[name] or filters.strength_verdict(
            tested[name], noise[name], limits
        )
    return {name: verdict for name, verdict in verdicts.items() if verdict}, noise


def _correlations(flat: Derivatives, names: list[str]) -> redundancy.Correlations:
    # With every slope at 0, the information is the weighted moments of the features.
    moments = flat.information / flat.information[0, 0]
    return redundancy.Correlations(
        names, moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:])
    )


def _first_guess(design: Design, found: redundancy.Correlations) -> Floats:
    """Alone, each WOE has a coefficient of 1. This shares that out among correlated ones."""
    slopes = np.linalg.solve(found.covariance, found.covariance.diagonal())
    return np.concatenate([[design.log_odds], slopes.clip(-1, 1.5)])


def require_some(names: list[str], candidates: Candidates, dropped: dict[str, Verdict]) -> None:
    """Refuse to go on with no column, and say where they left."""
    if names:
        return
    held = {n: verdict for n, verdict in candidates.held_out.items() if verdict.step != "role"}
    verdicts = dropped | held
    if not verdicts:
        raise ObligorError("The data has no column besides the outcome to build a card from.")
    steps = Counter(verdict.step for verdict in verdicts.values())
    strongest = max(verdicts, key=lambda n: candidates.bins[n].iv if n in candidates.bins else -1)
    notes = candidates.bins[strongest].notes if strongest in candidates.bins else ()
    advice = "To go on regardless, name columns in selection.keep, or raise selection.noise_rate."
    if strongest in held:
        advice = "List it in features to make it a candidate."
    elif verdicts[strongest].step != "IV" or not candidates.bins[strongest].separates:
        advice = ""
    raise NothingLeftError(
        f"No column is left for the card, on {counted(candidates.totals.loans, 'loan')} with "
        f"{counted(candidates.totals.bads, 'bad')}. Columns left at these steps: "
        f"{', '.join(f'{step} ({count})' for step, count in steps.most_common())}. The strongest "
        f"was {quoted(strongest)}: {' '.join([verdicts[strongest].reason, *notes, advice]).strip()}"
    )
