"""The reader of stated confidence, under the name that it had before rewards used it too."""

from rewards.answers.confidence import Stated, stated_confidence, statement_in, without_confidence

__all__ = ["Stated", "stated_confidence", "statement_in", "without_confidence"]
