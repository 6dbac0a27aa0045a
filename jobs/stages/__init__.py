"""Performs the stages of pipelines, as errands."""
