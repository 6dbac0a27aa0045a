"""Rubrics that a model writes: reading them, marking replies by them, and how good they are."""
