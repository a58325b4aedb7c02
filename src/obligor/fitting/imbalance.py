"""Refit the regression with the classes balanced, and then make its odds true again."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.data.extras import from_extra
from obligor.data.large import held
from obligor.data.loans import Outcomes, Totals
from obligor.data.names import BAD, WEIGHT
from obligor.engine import Batch
from obligor.errors import ObligorError, counted
from obligor.fitting.design import Derivatives, Design, derivatives_of
from obligor.fitting.regression import Regression, regress
from obligor.fitting.screening import Verdict
from obligor.fitting.selection import Selected
from obligor.study.stages import Imbalance, Treatment

# The weight rides along as a feature too small to choose a neighbour, and so is interpolated too.
_RIDING = 2.0**-40
_SMOTE_CELL_BYTES = 32
_MOST_SMOTE_LOANS = 20_000_000


def treated(selected: Selected, treatment: Treatment, settings: Imbalance) -> Selected:
    """The selected model under a treatment. A characteristic whose sign turns is dropped."""
    if treatment == "none":
        return selected
    refit: Callable[[Design, list[str], Floats], Regression] = (
        _class_weights if treatment == "weights" else partial(_smote, settings)
    )
    names, dropped, start = (
        list(selected.names),
        dict(selected.dropped),
        selected.model.coefficients,
    )
    while (model := refit(selected.design, names, start)).coefficients[1:].min() <= 0:
        if len(names) == 1:
            raise ObligorError(f'imbalance "{treatment}" leaves no characteristic. Use "none".')
        worst = int(model.coefficients[1:].argmin())
        reason = f'Its coefficient has the wrong sign under imbalance "{treatment}".'
        dropped[names.pop(worst)] = Verdict("imbalance", reason)
        start = np.delete(start, worst + 1)
    return replace(selected, names=names, model=model, dropped=dropped)


def _class_weights(design: Design, names: list[str], start: Floats) -> Regression:
    """Bads weigh as much as goods in all, which lowers the log-odds by a known offset."""
    odds = design.totals.good_weight / design.totals.bad_weight

    def balance(batch: Batch) -> Batch:
        weight = np.where(batch[BAD].to_numpy(), odds, 1.0)
        own = batch[WEIGHT].to_numpy() if WEIGHT in batch else 1.0
        return batch.with_columns(pl.Series(WEIGHT, weight * own))

    rows = design.rows.map(balance)
    totals = replace(rows.fold(Totals.of), clustering=design.totals.clustering)
    balanced = Design(rows, design.woe, totals)
    offset = np.append(design.log_odds, np.zeros(len(names)))
    model = regress(partial(balanced.derivatives, names), start - offset)
    return replace(model, coefficients=model.coefficients + offset)


def _smote(settings: Imbalance, design: Design, names: list[str], start: Floats) -> Regression:
    """SMOTE bends the slope too, so slope and intercept are refitted on the real rows."""
    features, bad, weight = _oversampled(settings, design, names)
    slopes = regress(
        lambda at: derivatives_of(features.copy(), at, bad, 1.0, weight), np.append(0, start[1:])
    ).coefficients[1:]
    line = np.zeros((len(start), 2))
    line[0, 0], line[1:, 1] = 1, slopes

    def along_line(at: Floats) -> Derivatives:
        full = design.derivatives(names, line @ at)
        curvature = (line.T @ each @ line for each in (full.information, full.spread))
        return Derivatives(full.value, line.T @ full.gradient, *curvature)

    refitted = regress(along_line, np.array([design.log_odds, 1.0]))
    coefficients = line @ refitted.coefficients
    # Synthetic loans are no evidence, so the errors come from the real ones.
    real = design.derivatives(names, coefficients)
    inverse = np.linalg.pinv(real.information).astype(np.float64)
    return Regression(coefficients, inverse, inverse @ real.spread @ inverse, refitted.penalised)


def _oversampled(
    settings: Imbalance, design: Design, names: list[str]
) -> tuple[Floats, np.ndarray, Floats]:
    sampling = from_extra("imblearn.over_sampling", "imbalance", 'imbalance "smote"')
    totals = design.totals
    if (rarer := min(totals.goods, totals.bads)) <= settings.neighbours:
        raise ObligorError(
            f"SMOTE needs more than imbalance.neighbours = {settings.neighbours} loans of the "
            f"rarer class, and train has {counted(rarer, 'such loan')}."
        )
    if totals.loans > _MOST_SMOTE_LOANS:
        raise ObligorError(
            f"SMOTE holds every loan in memory, and takes at most {_MOST_SMOTE_LOANS:,}. "
            'Use "weights".'
        )
    table = held(design.rows, 'imbalance "smote"', cell_bytes=_SMOTE_CELL_BYTES)
    each = Outcomes.of(table)
    weight = np.ones(len(table)) if each.weight is None else each.weight
    woe = [design.woe[name][table[name].to_numpy()] for name in names]
    loans = np.column_stack([*woe, weight / weight.max() * _RIDING, each.bad])
    if each.count is not None:
        loans = loans.repeat(each.count.astype(np.intp), axis=0)
    loans = loans[np.lexsort(loans.T)]  # so that the order of the rows draws no neighbour
    sampler = sampling.SMOTE(k_neighbors=settings.neighbours, random_state=settings.seed)
    drawn, bad = sampler.fit_resample(loans[:, :-1], loans[:, -1].astype(np.int8))
    features = np.vstack([np.ones(len(drawn)), drawn[:, :-1].T])
    return features, bad.astype(bool), drawn[:, -1] / drawn[:, -1].mean()
