"""A simulated lender, whose true probabilities of default are known."""

from obligor.simulate.lender import loans
from obligor.simulate.untidy import as_exported

__all__ = ["as_exported", "loans"]
