"""Evidence in the data that a column was known only after lending.

Strong evidence decides alone. Weaker evidence counts together with a hint: a word such as `last`
in the name, or a name that starts like that of a date which falls after the decision.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from obligor.arrays import Floats
from obligor.binning.binned import Binned
from obligor.binning.features import Tally
from obligor.binning.number_tally import NumberTally, tally_numbers
from obligor.data import vocabulary
from obligor.data.column_type import as_floats
from obligor.data.loans import Outcomes, Totals
from obligor.engine import Batch, ByKey, Rows, parallel
from obligor.errors import quoted
from obligor.fitting.screening import AFTER_LENDING, Verdict
from obligor.metrics.counts import RiskCounts

# The strongest honest single predictors of credit risk reach a Gini of about 0.7.
IMPLAUSIBLE_GINI = 0.85
_IMPLAUSIBLE_GINI_OF_A_FLAG = 0.7
IMPLAUSIBLE_CARD_GINI = 0.95
PLAUSIBLE_CARD_GINI = 0.90
_GINI_WITH_A_WORD_OF_REPAYMENT = 0.72
_SUSPECT_GINI = 0.6
_SUSPECT_GINI_WITH_BOTH_HINTS = 0.2
# Shares of all bads, or all goods, that a near one-class group must hold: alone, and with a hint.
_PURE_BADS = (0.25, 0.03)
_PURE_GOODS = (0.5, 0.15)
_PURITY = 0.99
_LATE_DATES = 0.2
_LEAST_OF_EACH_CLASS = 20
# The search for leaking ratios costs a sort per pair, so it is kept to the likely ones.
_SUSPECTS, _PARTNERS = 6, 4
_LEAST_GINI_OF_A_SUSPECT = 0.25


def late_dates(rows: Rows, columns: Sequence[str], decision: str | None) -> dict[str, Verdict]:
    """The date columns that often fall after the decision date."""
    if decision is None or not columns:
        return {}

    def count(batch: Batch) -> Floats:
        later = [batch[name] > batch[decision] for name in columns]
        return np.array([(each.sum(), each.count()) for each in later], dtype=np.float64)

    return {
        name: Verdict(
            AFTER_LENDING,
            f"Known only after lending: {late / known:.0%} of it is after {quoted(decision)}.",
        )
        for name, (late, known) in zip(columns, rows.fold(count), strict=True)
        if late > _LATE_DATES * known
    }


def leak_verdict(binned: Binned, tally: Tally, late: Sequence[str]) -> Verdict | None:
    """What one column's strength and one-class groups show, with the hints in its name."""
    name, totals, gini = binned.name, binned.totals, binned.gini
    hints = []
    if word := vocabulary.later_word(name):
        hints.append(f"its name says {quoted(word)}")
    stem = vocabulary.words(name).partition(" ")[0]
    if sibling := next((d for d in late if vocabulary.words(d).partition(" ")[0] == stem), None):
        hints.append(f"it is named like {quoted(sibling)}, which falls after the decision")
    hinted = bool(hints)

    evidence = _one_class_evidence(tally, totals, hinted)
    limit = (IMPLAUSIBLE_GINI, _SUSPECT_GINI, _SUSPECT_GINI_WITH_BOTH_HINTS)[len(hints)]
    if not hints and (word := vocabulary.perhaps_after_lending_word(name)):
        limit, hints = _GINI_WITH_A_WORD_OF_REPAYMENT, [f"its name says {quoted(word)}"]
    if tally.distinct == 2:
        limit = min(limit, _IMPLAUSIBLE_GINI_OF_A_FLAG)
    if evidence is None and gini >= limit and enough(totals):
        evidence = f"alone it has a Gini of {gini:.2f}"
    if evidence is None:
        return None
    return Verdict(AFTER_LENDING, f"Looks like a leak: {', and '.join([evidence, *hints])}.")


def enough(totals: Totals) -> bool:
    """Whether there are enough loans for a high Gini to be more than luck."""
    return min(totals.goods, totals.bads) >= _LEAST_OF_EACH_CLASS


def _one_class_evidence(tally: Tally, totals: Totals, hinted: bool) -> str | None:
    groups = tally.all_counts[:, :2]
    sizes = groups.sum(axis=1)
    # Fewer all-bad loans than this could be chance, somewhere among many columns.
    beyond_chance = max(10, math.log(1e-9) / math.log(totals.bads / totals.loans))

    def all_bad(counts: Floats) -> np.ndarray:
        size = counts.sum(axis=-1)
        return np.asarray((counts[..., 1] >= _PURITY * size) & (size >= beyond_chance))

    usual = groups[sizes[:-1].argmax()] if len(groups) > 1 else 0
    filled = groups[:-1].sum(axis=0)
    for rest in (filled, filled - usual, groups.sum(axis=0) - groups[sizes.argmax()]):
        if all_bad(rest):
            return (
                f"apart from its usual value or blanks, it is set on {rest.sum():,.0f} loans, "
                f"and {rest[1] / rest.sum():.0%} of those are bad"
            )
    regions = groups
    if isinstance(tally, NumberTally):
        cells = tally.counts[:, :2]
        regions = np.vstack(
            [cells.cumsum(axis=0), cells[::-1].cumsum(axis=0), groups[len(cells) :]]
        )
        caught = regions[all_bad(regions), 1].max(initial=0)
    else:
        caught = groups[all_bad(groups), 1].sum()
    if caught >= _PURE_BADS[hinted] * totals.bads:
        share = caught / totals.bads
        return f"some of its values are nearly all bad, and hold {share:.0%} of the bads"
    goods, bads = regions[:, 0] / totals.goods, regions[:, 1] / totals.bads
    # At the overall rate, such a group would hold at least fifty bads.
    clean = (bads <= (1 - _PURITY) * goods) & (goods * totals.bads >= 50)
    if (cleared := goods[clean].max(initial=0)) >= _PURE_GOODS[hinted]:
        return f"some of its values are almost never bad, and hold {cleared:.0%} of the goods"
    return None


def ratio_leaks(
    rows: Rows, bins: Mapping[str, Binned], tallies: Mapping[str, Tally], suspects: Sequence[str]
) -> dict[str, Verdict]:
    """Amounts that give the outcome away once divided by another, as repaid over lent does."""
    amounts = {name: size for name in bins if (size := _typical_amount(tallies[name]))}
    strong = [n for n in suspects if n in amounts and bins[n].gini >= _LEAST_GINI_OF_A_SUSPECT]
    strongest = sorted(strong, key=lambda name: (-bins[name].gini, name))
    pairs = []
    for name in strongest[:_SUSPECTS]:
        weaker = [other for other in amounts if 2 * bins[other].gini < bins[name].gini]
        weaker.sort(key=lambda other: (abs(math.log(amounts[other] / amounts[name])), other))
        pairs += [(name, other) for other in weaker[:_PARTNERS]]
    if not pairs or not enough(bins[pairs[0][0]].totals):
        return {}

    def summarise(batch: Batch) -> ByKey[tuple[str, str], NumberTally]:
        outcomes = Outcomes.of(batch)

        def tally(pair: tuple[str, str]) -> NumberTally:
            with np.errstate(all="ignore"):
                return tally_numbers(
                    as_floats(batch[pair[0]]) / as_floats(batch[pair[1]]), outcomes, ()
                )

        return ByKey(zip(pairs, parallel(tally, pairs, len(batch)), strict=True))

    found: dict[str, Verdict] = {}
    for (name, other), tally in rows.fold(summarise).items():
        if not (tally.counts[:, :2].sum(axis=0) > tally.blank[:2]).all():
            continue  # the ratio is known for too few goods or bads to judge by
        gini = abs(RiskCounts.of_groups(tally.lows, *tally.counts[:, -2:].T).gini)
        if gini >= IMPLAUSIBLE_GINI:
            reason = f"Looks like a leak: divided by {quoted(other)}, it has a Gini of {gini:.2f}."
            found.setdefault(name, Verdict(AFTER_LENDING, reason))
    return found


def _typical_amount(tally: Tally) -> float | None:
    """The median of a column that could be money: many values, none below zero."""
    if not isinstance(tally, NumberTally) or len(tally.lows) < 30 or tally.lows[0] < 0:
        return None
    return tally.median if tally.median > 1 else None
