"""Replies that are lists of edits to a text."""
