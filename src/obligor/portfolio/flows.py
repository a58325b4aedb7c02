"""The book month by month: buckets, rolls, cures, charge-offs and margin."""

from typing import Any

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints
from obligor.data.table import Source
from obligor.engine import ByKey, look_up
from obligor.portfolio.panel import LOANS, MASS, Fate, Histories, Panel, result, share
from obligor.portfolio.reading import read_panel

BUCKETS = ("current", "1-29", "30-59", "60-89", "90+")
STATES = (*BUCKETS, "closed", "written_off", "absent")
_CLOSED, _WRITTEN_OFF, _ABSENT = range(len(BUCKETS), len(STATES))
_EDGES = (1, 30, 60, 90)
_BALANCE = 2
# Indexed by days past due read as unsigned, which puts the negative markers in the upper half.
_STATE_OF_DPD = np.full(2**16, _ABSENT, dtype=np.uint8)
_STATE_OF_DPD[: 2**15] = np.searchsorted(_EDGES, np.arange(2**15), side="right")


def _states(each: Histories) -> tuple[Ints, Ints]:
    """Each loan-month's state, and its state in the next month."""
    state = np.zeros(len(each.dpd), dtype=np.uint8)
    state[each.not_current] = look_up(_STATE_OF_DPD, each.dpd[each.not_current].view(np.uint16))
    step = each.of_loans("end") - each.of_loans("first")
    final = np.full(len(each), _ABSENT, dtype=np.uint8)
    for fate, code in ((Fate.CLOSED, _CLOSED), (Fate.WRITTEN_OFF, _WRITTEN_OFF)):
        has_row = each.ended(fate) & (step < each.lengths)
        state[(each.starts + step)[has_row]] = code
        final[each.ended(fate) & ~has_row] = code
    following = np.roll(state, -1)
    following[each.starts + each.lengths - 1] = final
    return state, following


def _tally(each: Histories, cell: Ints, cells: int) -> Floats:
    """The loans, mass and balance of the loan-months in each cell."""
    weighted = each.mass is not None
    loan = each.each_month(np.arange(len(each))) if weighted else np.arange(0)
    layers = each.tally(cell, cells, loan)
    if "balance" not in each.batch:
        return layers
    owed = each.weighed(each.of_months("balance").clip(0), _monthly_mass(each))
    return np.vstack([layers, np.bincount(cell, owed, cells)])


def _moves(panel: Panel) -> Floats:
    """Loans, mass and balance, by month × bucket × the state that follows."""
    calendar, states = panel.calendar, len(STATES)

    def tally(each: Histories) -> Floats:
        state, following = _states(each)
        cell = (each.month - calendar.start) * states**2 + (state * states + following)
        return _tally(each, cell, calendar.size * states**2)

    return panel.fold(tally).reshape(-1, calendar.size, states, states)[:, 1:, : len(BUCKETS)]


def _all_moves(panel: Panel) -> Floats:
    """`_moves` summed over all months but the last, which is quicker than telling them apart."""
    states = len(STATES)

    def tally(each: Histories) -> Floats:
        state, following = _states(each)
        in_last_month = each.of_loans("first") + each.lengths > panel.calendar.last
        state[(each.starts + each.lengths - 1)[in_last_month]] = _ABSENT
        cell = state * states + following
        if each.mass is not None or "balance" in each.batch:
            return _tally(each, cell, states**2)
        # Most loan-months go from current to current, and are counted as what is left.
        counts = _tally(each, cell.take(np.flatnonzero(cell != 0)), states**2)
        counts[:, 0] = len(cell) - counts.sum(axis=1)
        return counts

    return panel.fold(tally).reshape(-1, 1, states, states)[:, :, : len(BUCKETS)]


def _monthly_mass(each: Histories) -> Floats | None:
    return None if each.mass is None else each.each_month(each.mass)


def _months(panel: Panel) -> pl.Series:
    return panel.calendar.names(np.arange(panel.calendar.first, panel.calendar.last + 1))


def _with_shares(keys: dict[str, object], counts: Floats, totals: Floats) -> pl.DataFrame:
    columns = keys | {"loans": counts[LOANS], "rate": share(counts[MASS], totals[MASS])}
    if len(counts) > _BALANCE:
        rate = share(counts[_BALANCE], totals[_BALANCE])
        columns |= {"balance": counts[_BALANCE], "balance_rate": rate}
    return result(columns, ("loans",))


def roll_rates(panel: Source, *, by_month: bool = False, **settings: Any) -> pl.DataFrame:
    """Where the loans in each bucket were a month later: `from`, `to`, `loans` and `rate`.

    Exits are states too, so each bucket's rates sum to 1. With a balance, `balance_rate` follows
    the opening balance. With `by_month`, `month` is the month moved into.
    """
    book = read_panel(panel, **settings)
    moves = _moves(book)[:, :-1] if by_month else _all_moves(book)
    totals = np.broadcast_to(moves.sum(axis=3, keepdims=True), moves.shape)
    month, start, end = np.nonzero(totals[LOANS])
    keys: dict[str, object] = {"month": _months(book).gather(month + 1)} if by_month else {}
    keys |= {"from": pl.Series(STATES).gather(start), "to": pl.Series(STATES).gather(end)}
    return _with_shares(keys, moves[:, month, start, end], totals[:, month, start, end])


def delinquency(panel: Source, **settings: Any) -> pl.DataFrame:
    """Open loans by `month` and `bucket`, with their share by count and by balance."""
    book = read_panel(panel, **settings)
    stock = _moves(book).sum(axis=3)
    month, bucket = np.indices(stock.shape[1:]).reshape(2, -1)
    keys: dict[str, object] = {
        "month": _months(book).gather(month),
        "bucket": pl.Series(BUCKETS).gather(bucket),
    }
    return _with_shares(keys, stock[:, month, bucket], stock.sum(axis=2)[:, month])


def write_offs(each: Histories) -> Floats | None:
    """The amount written off in each loan-month: as given, or else the last balance owed."""
    if "write_off" not in each.batch and "balance" not in each.batch:
        return None
    lost = np.zeros(len(each.dpd))
    if "write_off" in each.batch:
        lost = np.nan_to_num(each.of_months("write_off"))
    if "balance" in each.batch and len(each):
        unstated = each.ended(Fate.WRITTEN_OFF) & (np.add.reduceat(lost, each.starts) == 0)
        rows = (each.starts + each.of_loans("end") - each.of_loans("first"))[unstated]
        owed = each.of_months("balance")
        latest = np.maximum.accumulate(np.where(owed > 0, np.arange(len(owed)), -1))[rows]
        lost[rows] = np.where(latest >= each.starts[unstated], owed[latest], 0)
    return lost


def _money(panel: Panel) -> dict[str, Floats]:
    def tally(each: Histories) -> ByKey[str, Floats]:
        flows = {n: each.of_months(n) for n in ("recovery", "income") if n in each.batch}
        if (lost := write_offs(each)) is not None:
            flows["write_off"] = lost
        month, mass = each.month - panel.calendar.first, _monthly_mass(each)
        months = panel.calendar.size - 1
        return ByKey(
            (name, np.bincount(month, each.weighed(values, mass), months).astype(float))
            for name, values in flows.items()
        )

    return panel.fold(tally)


def monthly(panel: Source, **settings: Any) -> pl.DataFrame:
    """One row per month: the open book, its delinquency, rolls and cures, and its money.

    `entry_rate` is the share of last month's current loans that are now late, `worsen_rate` the
    share of those 1 to 89 days late that moved to a later bucket or were written off, and
    `cure_rate` the share of all late loans that are now current. Each has a twin by balance.

    net_charge_off_rate = 12 × (written off − recovered) / the mean of opening and closing balance
    risk_adjusted_margin = 12 × (income − written off + recovered) / the same balance
    """
    book = read_panel(panel, **settings)
    moves = _moves(book)
    stock = moves.sum(axis=3)
    arrived = np.concatenate([np.zeros_like(moves[:, :1]), moves[:, :-1]], axis=1)
    start, end = np.indices(moves.shape[2:])
    worse = ((end > start) & (end < _CLOSED)) | (end == _WRITTEN_OFF)
    fractions = {
        "dpd30_rate": (stock[..., 2:].sum(axis=2), stock.sum(axis=2)),
        "dpd90_rate": (stock[..., 4], stock.sum(axis=2)),
    }
    for name, among, moved in (
        ("entry_rate", start == 0, worse),
        ("worsen_rate", (start > 0) & (start < 4), worse),
        ("cure_rate", start > 0, end == 0),
    ):
        fractions[name] = arrived[:, :, among & moved].sum(axis=2), arrived[:, :, among].sum(axis=2)
    columns: dict[str, Any] = {
        "month": _months(book),
        "loans": stock[LOANS].sum(axis=1),
        "late": stock[LOANS, :, 1:].sum(axis=1),
        "closed": arrived[LOANS, ..., _CLOSED].sum(axis=1),
        "written_off": arrived[LOANS, ..., _WRITTEN_OFF].sum(axis=1),
    }
    whole = tuple(columns)[1:]
    columns |= {name: share(*pair)[MASS] for name, pair in fractions.items()}
    money = _money(book)
    if "balance" in book.columns:
        balance = columns["balance"] = stock[_BALANCE].sum(axis=1)
        columns |= {f"balance_{name}": share(*pair)[_BALANCE] for name, pair in fractions.items()}
        mean = (balance + np.concatenate([balance[:1], balance[:-1]])) / 2
        columns["mean_balance"] = mean
        # Where no column could show a write-off, a rate of zero would be an invention.
        if book.settings.shows_write_offs:
            net = columns["net_charge_off"] = money["write_off"] - money.get("recovery", 0)
            columns["net_charge_off_rate"] = share(12 * net, mean)
            if "income" in money:
                columns["risk_adjusted_margin"] = share(12 * (money["income"] - net), mean)
        else:
            del money["write_off"]
    return result(columns | money, whole)
