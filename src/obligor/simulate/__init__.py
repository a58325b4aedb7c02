"""A simulated lender, whose true probabilities of default are known."""

from obligor.simulate.lender import loans
from obligor.simulate.payments import Book, book
from obligor.simulate.untidy import as_exported

__all__ = ["Book", "as_exported", "book", "loans"]
