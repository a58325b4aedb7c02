"""From new rows to every table and alert."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from obligor.card.model import Card
from obligor.data.table import Source
from obligor.errors import ObligorError, counted, listed, quoted
from obligor.monitoring import cohorts as maturing
from obligor.monitoring.accuracy import accuracy_signals
from obligor.monitoring.drift import Drift, Found, Tiers
from obligor.monitoring.faults import fault_signals
from obligor.monitoring.maturity import Maturity
from obligor.monitoring.periods import Span, missing_periods, pooled, spans_by_segment
from obligor.monitoring.population import Population, baseline_population
from obligor.monitoring.ranking import ranking_signals, under_one_cutoff
from obligor.monitoring.reference import FIRST_PERIODS, Lending, Reference
from obligor.monitoring.results import SCHEMAS, Monitoring
from obligor.monitoring.scope import Scope, baseline_scope, with_outcomes_only
from obligor.monitoring.signals import Judge, Signal, alert_table, check_table
from obligor.monitoring.source import is_other_outcome, open_rows
from obligor.monitoring.tally import ALL, LOANS, tally_rows
from obligor.study.monitoring import Watching


def watch(card: Card, data: Source, settings: Watching) -> Monitoring:
    """One pass over the rows, and then only counts."""
    if not (settings.date or settings.panel):
        raise ObligorError("Name the column with each application's date, with date (--date).")
    new = open_rows([card], data, settings, settings.segment)
    spelt = [new.table.names.find(name, "segment") for name in settings.segment]
    if len(set(spelt)) < len(spelt):
        raise ObligorError(f"segment names {quoted(max(spelt, key=spelt.count))} twice.")
    settings = new.settings.model_copy(update={"segment": spelt})
    tallies, reading = tally_rows(card, replace(new, settings=settings))
    by_segment = spans_by_segment(tallies, settings.period)
    spans = by_segment.get(ALL, [])
    if not any(span.everyone.loans for span in spans):
        # Scoring names the first cell that cannot be read.
        code = new.applicants().coder(card)
        new.rows.fold(lambda batch: len(code(batch).cells))
        raise ObligorError(f"{new.table.name}: every row has a weight or count of 0.")
    history = _History.of(card, settings, spans, new.coding is not None)
    found = Found()
    for segment in sorted(by_segment, key=lambda name: name != ALL):
        judge = Judge(settings.triggers, segment, len(by_segment) - 1)
        history.follow(by_segment[segment], judge, found)
    found.signals += history.maturity.signals(spans) if history.maturity else ()
    checks = check_table(found.signals)
    tables = {"alerts": alert_table(checks), "checks": checks}
    tables |= {name: pl.DataFrame(found.rows[name], schema) for name, schema in SCHEMAS.items()}
    unused = card.outcome and not settings.target and new.table.names.get(card.outcome.column)
    notes = [*new.notes, *reading, *found.notes, *history.notes(tables)]
    notes += [f"To judge outcomes too, name {quoted(unused)} with --target."] if unused else []
    return Monitoring(
        card=card,
        settings=settings,
        source=new.table.name,
        lending=history.lending,
        tables=tables,
        notes=tuple(dict.fromkeys(notes)),
    )


def _scope(
    lending: Lending, settings: Watching, spans: Sequence[Span], maturity: Maturity | None
) -> Scope:
    unsaid = settings.reference == "auto" and lending.uses_card and not lending.made_on_booked
    if lending.booked_only or not unsaid:
        return "applicants"
    first = pooled(spans, lambda span: span.everyone.loans >= settings.triggers.min_loans)[0]
    lent = first.booked if settings.booked else None
    if not lent and maturity and not maturity.declines_marked_good:
        lent = with_outcomes_only(first.everyone)
    baseline, judge = baseline_population(lending.card), Judge(settings.triggers, ALL, 0)
    return baseline_scope(baseline, first, lent, lending.cutoff, judge)


@dataclass(frozen=True)
class _History:
    """What all rows together settle for every segment."""

    settings: Watching
    lending: Lending
    cutoffs: dict[str, int | None]
    tiers: Tiers
    maturity: Maturity | None
    """None if no row has an outcome."""

    @classmethod
    def of(
        cls, card: Card, settings: Watching, spans: Sequence[Span], has_outcomes: bool
    ) -> "_History":
        lending, whole = Lending.of(card, settings, spans), sum(spans[1:], spans[0]).everyone
        cutoffs = {span.last: lending.cutoff_of(span) for span in spans}
        tiers = Tiers.of(card, Population.of(whole))
        maturity = Maturity.of(card, spans, settings) if has_outcomes else None
        lending = replace(lending, scope=_scope(lending, settings, spans, maturity))
        return cls(settings, lending, cutoffs, tiers, maturity)

    def is_mature(self, span: Span) -> bool:
        return self.maturity is not None and span.last in self.maturity.mature

    def follow(self, spans: Sequence[Span], judge: Judge, found: Found) -> None:
        pools = pooled(spans, lambda span: span.everyone.loans >= judge.triggers.min_loans)
        if len(pools) == 1 and judge.segment == ALL:
            # The tests allow for a small sample, and there is nothing else to judge.
            pools = [replace(pools[0], is_short=False)]
        reference = Reference.of(self.lending, judge.segment, pools, self.cutoffs)
        start = len(found.signals)
        found.signals += (faults := list(fault_signals(reference, spans, judge)))
        drift = Drift(reference, judge, self.tiers, self.settings.evidence.bands, found, faults)
        for pool in pools:
            drift.follow(pool)
        found.signals += self._cutoff_signals(spans) if judge.segment == ALL else ()
        for span in spans:
            rows, known = span.everyone.rows[LOANS], span.everyone.observed[:, LOANS].sum()
            state = "mature" if self.is_mature(span) else "immature"
            sizes = {"rows": rows, "unscored": rows - span.everyone.loans, "with_outcome": known}
            found.rows["periods"].append(
                {
                    "segment": judge.segment,
                    **span.names,
                    "outcomes": state if self.settings.target else None,
                }
                | {name: round(size) for name, size in sizes.items()}
            )
        if self.settings.target:
            moved = [e for e in found.signals[start:] if e.state in ("investigate", "rebuild")]
            self._outcomes(spans, judge, found, moved)

    def _cutoff_signals(self, spans: Sequence[Span]) -> Iterator[Signal]:
        """A cut-off that the loans show to be other than the history's."""
        usual = self.lending.cutoff
        for span in spans if self.lending.has_booked else ():
            own = self.cutoffs[span.last]
            signal = Signal(**span.names, segment=ALL, rule="cutoff", subject="cut-off", value=own)
            if own != usual:
                before = "had no cut-off" if usual is None else f"start at {usual}"
                evidence = (
                    f"Booked loans start at a score of {own}. In other periods they {before}."
                )
                cause = "The cut-off was raised. The reference is truncated to match."
                signal = replace(signal, state="watch", evidence=evidence, cause=cause)
            yield signal

    def _outcomes(
        self, spans: Sequence[Span], judge: Judge, found: Found, moved: Sequence[Signal]
    ) -> None:
        card, confidence = self.lending.card, self.settings.evidence.confidence
        alike = not is_other_outcome(card, self.settings)
        baseline = card.baseline if self.lending.uses_card and alike else None
        predicts = alike and card.scale is not None
        kept = 1 - maturing.flattery(baseline) if baseline else 1.0
        mature = [span for span in spans if self.is_mature(span)]
        if self.maturity and self.maturity.declines_marked_good:
            mature = [replace(span, everyone=span.booked) for span in mature if span.booked]
        mature = [span for span in mature if span.everyone.observed.any()]
        least = judge.triggers.min_bads
        pools = pooled(mature, lambda span: maturing.bads_or_expected(span.everyone) >= least)
        cohorts = [maturing.Cohort(pool, card, baseline, kept) for pool in pools]
        figures = [cohort.figures(confidence) for cohort in cohorts]
        ranking = list(ranking_signals(cohorts, judge))
        found.signals += (ginis := [signal for signal, _ in ranking])
        raised = under_one_cutoff(cohorts)[1:] if judge.segment == ALL else []
        found.notes += [
            f"From {run[0].span.first} the lowest scores are no longer lent to, which lowers a "
            "Gini. Later ones are not compared with earlier ones, and any fall before then is not "
            "carried over."
            for run in raised
        ]
        if predicts:
            found.signals += accuracy_signals(cohorts, figures, ginis, moved, judge)
        rules = {"gini": "Gini"} | ({"calibration": "bad rate"} if predicts else {})
        found.signals += [
            Signal(**span.names, segment=judge.segment, rule=rule, subject=name, state="immature")
            for span in spans
            for rule, name in rules.items()
            if not self.is_mature(span)
        ]
        for cohort, own, (_, fall) in zip(cohorts, figures, ranking, strict=True):
            where = {"segment": judge.segment, **cohort.span.names}
            found.rows["cohorts"].append(where | own | {"fall": fall})
            if judge.segment == ALL:
                found.rows["tiers"] += [where | row for row in self._tiers(cohort.span)]
                power = cohort.power.items() if cohort.is_rankable else ()
                found.rows["power"] += [where | {"characteristic": n, "gini": g} for n, g in power]
        if mature:
            whole = sum(mature[1:], mature[0])
            where = {"segment": judge.segment, "period": ALL, "pooled_from": whole.first}
            found.rows["tiers"] += [where | row for row in self._tiers(whole)]

    def _tiers(self, span: Span) -> Iterator[dict[str, object]]:
        tier = self.tiers.of_scores(span.everyone.scores)
        for index, name in enumerate(self.tiers.names):
            counts = span.everyone.counts("pd", np.asarray(tier == index))
            if counts.total:
                confidence = self.settings.evidence.confidence
                yield {"tier": name, **maturing.calibration_figures(counts, confidence)}

    def notes(self, tables: dict[str, pl.DataFrame]) -> Iterator[str]:
        """What a reader must know to take the figures rightly."""
        lending, settings, card = self.lending, self.settings, self.lending.card
        first = f"first {FIRST_PERIODS} periods"
        if not lending.uses_card:
            why = "The card has no baseline, so periods" if not card.baseline else "Periods"
            yield f"{why} are compared with the data's own {first}."
        elif lending.made_on_booked and not lending.booked_only:
            yield f"The card was made on booked loans, so applicants are compared with the {first}."
        if lending.booked_only:
            cut = f", from a score of {lending.cutoff} up" * (lending.cutoff is not None)
            yield (
                f"The rows are booked loans only{cut}, and are compared with their like. Approval "
                "rates and decline reasons need the declined applicants too."
            )
        if settings.segment:
            yield f"Each segment's scores and inputs are compared with its own {first}."
        if missing := missing_periods(list(self.cutoffs)):
            yield f"There are no rows for {listed(missing)}. A run of periods carries on over that."
        triggers = settings.triggers
        for table, what, least in (
            ("scores", "Periods", counted(triggers.min_loans, "loan")),
            ("cohorts", "Cohorts", counted(triggers.min_bads, "expected bad")),
        ):
            pools = tables[table].filter(pl.col("period") != pl.col("pooled_from"))
            if len(pools):
                where = "" if ALL in pools["segment"] else " in small segments"
                yield f"{what}{where} are pooled until they hold {least}; a pool goes by its last."
        if settings.target:
            yield from self._outcome_notes()

    def _outcome_notes(self) -> Iterator[str]:
        if not self.maturity:
            yield f"No row has an outcome in {quoted(self.settings.target)} yet."
            return
        yield from self.maturity.notes()
        if is_other_outcome(self.lending.card, self.settings):
            yield (
                "The card predicts another horizon or label than this one, so its PD is not "
                "judged, and each Gini is compared only with earlier cohorts."
            )
        if not self.lending.card.scale:
            yield "The card has no scale, so it predicts no bad rate to compare with."
