"""The demo's portfolio review: the simulated lender's later loans, month by month."""

import os
from datetime import date

from obligor import simulate
from obligor.card.model import Card
from obligor.portfolio.review import Review
from obligor.simulate.lender import HORIZON_MONTHS
from obligor.workflows.portfolio import resolve_portfolio_study, review_into
from obligor.workflows.progress import Progress, silent
from obligor.workflows.run_folder import run_folder


def demo_portfolio(
    out: str | os.PathLike[str], card: Card | None = None, progress: Progress = silent
) -> Review:
    """Review a book with a fraud burst and slipping underwriting, and build a behavioural card.

    The run folder holds the book too. `card` is an application card for the same lender.
    """
    with run_folder(out, "portfolio", force=False) as folder:
        progress("Simulating three years of payments")
        book = simulate.book(start=date(2022, 1, 1), fraud_in=14, fraud=3, loosening_from=20)
        history, loans = folder.path / "payments.parquet", folder.path / "loans.parquet"
        book.panel.write_parquet(history)
        book.loans.drop("true_pd").write_parquet(loans)
        settings = {"title": "Simulated lender: the loan book", "behaviour": {}, **book.columns}
        settings |= {"card_label": f"writeoff_within_mob{HORIZON_MONTHS}"} if card else {}
        study, inputs = resolve_portfolio_study(history, loans, card, settings)
        return review_into(folder, study, inputs, progress)
