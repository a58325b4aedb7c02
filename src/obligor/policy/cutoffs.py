"""What each cut-off would do, and the choice between them."""

import polars as pl

from obligor.errors import ObligorError
from obligor.policy.book import ScoreBook
from obligor.study.policy import PolicySettings

# Figures are rounded before they are compared, so that row order cannot tip a tie.
_PLACES = 9


def cutoff_table(book: ScoreBook) -> pl.DataFrame:
    """A row for each score that occurs, taken as the lowest that passes.

    `approved` are all who are not declined, so those sent to review too. `precision` is the bad
    rate among the declined. Expected loss is PD × LGD × EAD, and profit is
    EAD × (1 − PD) × income less that.
    """
    sums = book.scaled()
    total = sums.sum().row(0, named=True)
    figures = pl.exclude("score", "knocked_out")
    passing = sums.group_by("score").agg(figures.filter(~pl.col("knocked_out")).sum())
    passing = passing.sort("score").with_columns(pl.exclude("score").cum_sum(reverse=True))
    weight, bads = pl.col("weight"), pl.col("bad_weight")
    declined, caught = total["weight"] - weight, total["bad_weight"] - bads
    table = passing.filter(pl.col("loans") > 0).select(
        cutoff="score",
        approved=pl.col("loans").cast(pl.Int64),
        approved_bads=pl.col("bads").cast(pl.Int64),
        declined=(total["loans"] - pl.col("loans")).cast(pl.Int64),
        approval_rate=weight / total["weight"],
        bad_rate=bads / weight,
        predicted_bad_rate=pl.col("expected_bads") / weight,
        bads_caught=caught / total["bad_weight"],
        goods_declined=(declined - caught) / (total["weight"] - total["bad_weight"]),
        precision=pl.when(pl.col("loans") < total["loans"]).then(caught / declined),
        exposure="exposure",
        expected_loss="expected_loss",
        expected_loss_rate=pl.col("expected_loss") / pl.col("exposure"),
        actual_loss="actual_loss",
        profit=pl.col("expected_income") - pl.col("expected_loss"),
    )
    return table.with_columns(pl.selectors.float().fill_nan(None).round(_PLACES) + 0.0)


def at_cutoff(table: pl.DataFrame, cutoff: int) -> pl.DataFrame:
    """The row that describes a cut-off, or none if it declines everyone."""
    return table.filter(pl.col("cutoff") >= cutoff).head(1).with_columns(cutoff=cutoff)


def choose_cutoff(book: ScoreBook, settings: PolicySettings) -> tuple[int, str] | None:
    """The cut-off that the settings ask for, and how it was chosen. None if they name no way."""
    if settings.cutoff is not None:
        return settings.cutoff, "given in the study"
    table = cutoff_table(book)
    if table.is_empty():
        raise ObligorError("policy.knockouts decline every training loan. Check their conditions.")

    def best(gain: pl.Expr) -> int:
        """Of equally good cut-offs, the lowest."""
        return int(table["cutoff"][table.select(gain.round(_PLACES).arg_max()).item()])

    if (share := settings.approval_rate) is not None:
        enough = table.filter(pl.col("approval_rate") >= share)["cutoff"]
        if enough.is_empty():
            raise ObligorError(
                f"policy.approval_rate = {share:g} cannot be met: the knock-outs alone leave "
                f"{table['approval_rate'][0]:.1%}."
            )
        return enough[-1], f"the highest that approves {100 * share:g}% of the training loans"
    if (rate := settings.bad_rate) is not None:
        how = f"the lowest with a bad rate of at most {100 * rate:g}% on the training loans"
        return _for_bad_rate(table, rate), how
    if settings.best == "ks":
        return best(pl.col("bads_caught") - pl.col("goods_declined")), "the one with the largest KS"
    if settings.best == "profit":
        if table["profit"].has_nulls():
            raise ObligorError('policy.best = "profit" needs a PD, so the card needs a scale.')
        return best(pl.col("profit")), "the one with the largest expected profit"
    if costs := settings.costs:
        odds = book.sums["weight"].sum() / book.sums["bad_weight"].sum() - 1  # type: ignore[operator]
        ratio = costs.bad_approved / costs.good_declined
        saved = ratio * pl.col("bads_caught") - odds * pl.col("goods_declined")
        how = (
            f"the one of least cost, where a bad approved costs as much as {ratio:g} goods declined"
        )
        return best(saved), how
    return None


def _for_bad_rate(table: pl.DataFrame, rate: float) -> int:
    # Among a handful of loans a low bad rate is luck: at the target, five bads must be expected.
    sound = table.filter(pl.col("approved") * rate >= 5)
    meeting = sound.filter(pl.col("bad_rate") <= rate)
    if meeting.is_empty():
        lowest = f": the lowest is {sound['bad_rate'].min():.2%}" if len(sound) else ""  # type: ignore[str-bytes-safe]
        raise ObligorError(
            f"policy.bad_rate = {rate:g} cannot be met by a cut-off that approves enough training "
            f"loans to show it{lowest}."
        )
    return int(meeting["cutoff"][0])
