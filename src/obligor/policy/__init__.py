"""Choose a credit policy and see what it does. The card applies it."""

from obligor.policy.functions import choose, cutoff_table, swap_sets, tier_table
from obligor.policy.tier_checks import concentration

__all__ = ["choose", "concentration", "cutoff_table", "swap_sets", "tier_table"]
