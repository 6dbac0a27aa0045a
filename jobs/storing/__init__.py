"""Carries runs between a worker's own home and the artefact store."""
