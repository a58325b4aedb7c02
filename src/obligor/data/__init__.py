"""From files and tables to typed columns, outcomes and stages."""
