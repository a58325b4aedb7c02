"""What is going wrong in the vintages, where, and whether the newest cohorts give warning."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from obligor.arrays import Floats, Mask
from obligor.data.table import Source
from obligor.portfolio.cohorts import CohortGrid, reached
from obligor.portfolio.panel import LOANS, MASS, Histories, Panel, result, share
from obligor.portfolio.reading import read_panel
from obligor.study.panel import DiagnosisSettings

PATTERNS = {
    "calendar_step": "shift",
    "cohort_step": "shift",
    "cohort_ramp": "fan_out",
    "early_burst": "burst",
    "cohort": "burst",
}
# With fewer events than this implies, a segment's z is not near enough to normal.
_LEAST_VARIANCE = 2.0
_TEXT, _NUMBER = pl.String, pl.Float64
_SCHEMA = {
    **dict.fromkeys(("pattern", "shape", "start"), _TEXT),
    **dict.fromkeys(("ratio", "low", "high", "per_cohort", "p_value"), _NUMBER),
    **dict.fromkeys(("observed", "expected"), _NUMBER),
    **dict.fromkeys(("column", "segment"), _TEXT),
    **dict.fromkeys(("share_of_excess", "usual_share"), _NUMBER),
}


@dataclass(frozen=True)
class Diagnosis:
    """The result of `diagnose`."""

    patterns: pl.DataFrame
    """Each change found, the surest first. A `ratio` below 1 is an `improvement`."""
    cohorts: pl.DataFrame
    """Each cohort's first delinquencies, against what the whole book gives at the same ages."""
    months: pl.DataFrame
    """The same by calendar month."""
    early: pl.DataFrame
    """Each cohort at the early MOB, against the percentile of earlier ones."""

    @property
    def named(self) -> list[str]:
        """The kinds of trouble found: `shift`, `fan_out` and `burst`. A calm book has none."""
        kinds = self.patterns["pattern"].unique(maintain_order=True)
        return [kind for kind in kinds if kind != "improvement"]


def split_settings(settings: dict[str, Any]) -> tuple[DiagnosisSettings, dict[str, Any]]:
    """Keywords of the `[diagnosis]` section, and the rest, which describe the panel."""
    own = {key: value for key, value in settings.items() if key in DiagnosisSettings.model_fields}
    rest = {key: value for key, value in settings.items() if key not in own}
    return DiagnosisSettings.checked({k: v for k, v in own.items() if v is not None}), rest


def effective_scale(panel: Panel) -> float:
    """Mass times this is Kish's effective count, so a sampling weight adds no significance."""

    def sums(each: Histories) -> Floats:
        if "weight" not in each.batch or each.mass is None:
            return np.ones(2)
        return np.array([each.mass.sum(), each.mass @ each.batch["weight"].to_numpy()])

    total, squares = panel.fold(sums)
    return float(total / squares)


def first_delinquencies(panel: Panel, days: int, by: str | None = None) -> Floats:
    """Loans first reaching `days`, and loans that could have, by segment × cohort × MOB."""

    def tally(each: Histories) -> Floats:
        grid, mob = CohortGrid(each, panel, by), each.first_reached(days)
        enters = np.maximum(each.of_loans("first") - each.origin, 0)
        leaves = np.maximum(np.minimum(mob, each.end_mob) + 1, enters)
        events = grid.at(mob, np.arange(len(each)))
        return np.stack([events, grid.since(enters) - grid.since(leaves)])

    counts = panel.fold(tally)
    # Sums of weights that cancel can leave a speck.
    return np.asarray(counts[:, MASS] * (counts[1, LOANS] > 0.5) * effective_scale(panel))


def diagnose(panel: Source, **settings: Any) -> Diagnosis:
    """Tell a parallel shift, a fan-out and one cohort's burst from chance and from each other.

    The keywords are those of a study's `[diagnosis]` section, and of `read_panel`.
    """
    from obligor.portfolio.patterns import find_patterns

    chosen, rest = split_settings(settings)
    book = read_panel(panel, **rest)
    calendar = book.calendar
    events, exposure = first_delinquencies(book, chosen.days)[:, 0]
    # Ages at which nothing ever happens say nothing, and would only slow the search.
    ages = int(np.flatnonzero(events.any(axis=0)).max(initial=0)) + 1
    events, exposure = events[:, :ages], exposure[:, :ages] * events[:, :ages].any(axis=0)
    found = find_patterns(events, exposure, chosen)
    by_segment = {
        name: first_delinquencies(book, chosen.days, name)[0, ..., :ages]
        for name in (book.segments if found else ())
    }
    rows = []
    for each in found:
        pattern = each.pattern
        inside = pattern.x > 1 / 3
        usual = exposure * share((events * ~inside).sum(0), (exposure * ~inside).sum(0))
        inside &= ~np.isnan(usual)
        row: dict[str, Any] = {
            "pattern": PATTERNS[pattern.shape] if each.ratio > 1 else "improvement",
            "shape": pattern.shape,
            "start": calendar.name(calendar.start + pattern.start),
            **{name: getattr(each, name) for name in ("ratio", "low", "high", "p_value")},
            "observed": events[inside].sum(),
            "expected": usual[inside].sum(),
        }
        if pattern.shape == "cohort_ramp":
            row["per_cohort"] = each.ratio ** pattern.x[pattern.x > 0].min() - 1
        if each.ratio > 1 and row["observed"] > row["expected"]:
            expected = np.where(inside, usual, 0).sum(axis=0)
            row |= _culprit(book, by_segment, inside, expected, chosen.false_alarm_rate)
        rows.append(row)
    expected = exposure * np.nan_to_num(share(events.sum(axis=0), exposure.sum(axis=0)))
    cohort, mob = np.indices(events.shape)
    return Diagnosis(
        pl.DataFrame(rows, _SCHEMA),
        _against_usual(book, "cohort", cohort, events, expected, chosen.confidence),
        _against_usual(book, "month", cohort + mob, events, expected, chosen.confidence),
        _early_warning(book, chosen),
    )


def _culprit(
    panel: Panel, by_segment: dict[str, Floats], inside: Mask, expected: Floats, level: float
) -> dict[str, Any]:
    """The segment whose share of the events rose most surely, by the Mantel–Haenszel test.

    Its excess is its events less its usual share of those expected, so a segment is caught
    whether it got worse or merely grew.
    """
    from scipy.special import ndtr

    tests = []
    for column, events in by_segment.items():
        within, outside = (events * inside).sum(axis=1), (events * ~inside).sum(axis=1)
        ours, theirs = within.sum(axis=0), outside.sum(axis=0)
        total = ours + theirs
        pooled = np.nan_to_num(share(within + outside, total))
        variance = pooled * (1 - pooled) @ np.nan_to_num(share(ours * theirs, total - 1))
        z = np.nan_to_num(share((within - pooled * ours).sum(axis=1), np.sqrt(variance)))
        usual = np.nan_to_num(share(outside, theirs)) @ expected
        excess = (within.sum(axis=1) - usual) / (ours.sum() - expected.sum())
        for code in np.flatnonzero(variance >= _LEAST_VARIANCE):
            row = {
                "column": column,
                "segment": panel.segments[column][code],
                "share_of_excess": min(excess[code], 1.0),
                "usual_share": usual[code] / max(expected.sum(), 1e-300),
            }
            tests.append((round(z[code], 9), row))
    if not tests:
        return {}
    z_best, best = max(tests, key=lambda test: test[0])
    return best if ndtr(-z_best) * len(tests) <= level else {}


def _against_usual(
    panel: Panel, key: str, group: np.ndarray, events: Floats, expected: Floats, confidence: float
) -> pl.DataFrame:
    """Observed over expected, with the exact Poisson interval."""
    from scipy.special import gammaincinv

    observed, due = (np.bincount(group.ravel(), each.ravel()) for each in (events, expected))
    kept = np.flatnonzero(due > 0)
    observed, due, tail = observed[kept], due[kept], (1 - confidence) / 2
    return result(
        {
            key: panel.calendar.names(panel.calendar.start + kept),
            "observed": observed,
            "expected": due,
            "ratio": observed / due,
            "low": np.nan_to_num(gammaincinv(observed, tail)) / due,
            "high": gammaincinv(observed + 1, 1 - tail) / due,
        }
    )


def _early_warning(panel: Panel, settings: DiagnosisSettings) -> pl.DataFrame:
    """`p_value` is the chance of so many bads in a cohort of this size at the earlier rate."""
    from scipy.special import betainc

    mob = min(settings.early_mob, panel.calendar.size - 1)
    counts = panel.fold(lambda each: CohortGrid(each, panel).ever(settings.days))[:, :, 0, :, mob]
    shown = reached(panel)[:, mob] & (counts[1, LOANS] > 0.5) & (mob == settings.early_mob)
    cohorts = np.flatnonzero(shown)
    bad, known = counts[:, MASS, cohorts] * effective_scale(panel)
    rate = bad / known
    limit = np.array(
        [
            np.percentile(rate[:n], settings.percentile) if n >= settings.min_earlier else np.nan
            for n in range(len(rate))
        ]
    )
    earlier = share(np.cumsum(bad) - bad + 0.5, np.cumsum(known) - known + 1)
    chance = np.where(bad > 0, betainc(np.maximum(bad, 1e-9), known - bad + 1, earlier), 1.0)
    columns = {
        "cohort": panel.calendar.names(panel.calendar.start + cohorts),
        "loans": counts[1, LOANS, cohorts],
        "bads": counts[0, LOANS, cohorts],
        "rate": rate,
        "limit": limit,
        "warning": rate > limit + 1e-12,
        "p_value": np.where(np.isnan(limit), np.nan, chance),
    }
    return result(columns, ("loans", "bads"))
