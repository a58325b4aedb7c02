"""From bins to a card: screen, select, regress and scale."""
