"""A whole installation in one file, which restores on either stack."""
