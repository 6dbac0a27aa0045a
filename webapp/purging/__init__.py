"""Recognising a purged example wherever it has been copied, and taking it out of files."""
