"""Pipelines: stages in order, wired to each other and repeated in rounds. `workers.pipeline` is one GRPO step."""
