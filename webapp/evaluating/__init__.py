"""From an evaluation's answers to its figures. No database."""
