"""A simulated lender, whose true probabilities of default are known."""

from obligor.simulate.history import Trouble, applicants
from obligor.simulate.lender import loans
from obligor.simulate.payments import Book, book
from obligor.simulate.untidy import as_exported

__all__ = ["Book", "Trouble", "applicants", "as_exported", "book", "loans"]
