"""Fair-lending diagnostics: how a card treats protected groups. They are not legal findings."""
