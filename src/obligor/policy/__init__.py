"""Choose a credit policy. The card applies it."""
