"""What `gradeloop train` prints at the end of an evaluation."""

from typing import Any

from jobs.cli.startup import say
from webapp.models import Evaluation
from webapp.queries.evaluation_summary import summary_of
from webapp.queries.overlap import training_overlap


def evaluation_result(evaluation: Evaluation) -> dict[str, Any]:
    """Says the main findings in words, and returns all the figures for the last line."""
    summary, overlap = summary_of(evaluation), training_overlap(evaluation)
    if (mean := summary.mean).value is not None:
        interval = "" if mean.low is None else f" (95% interval {mean.low:.3f} to {mean.high:.3f})"
        say(f"Mean reward {mean.value:.3f}{interval} over {mean.n:,} example{'s' * (mean.n != 1)}.")
    if summary.unscored or summary.skipped:
        say(f"Warning: unscored answers: {summary.unscored:,}. Skipped examples: {summary.skipped:,}.")
    if overlap.count:
        say(f"Warning: the model's training data holds {overlap.count:,} of the {overlap.checked:,} prompts.")
    if summary.diagnosis:
        say(f"{summary.diagnosis.sentence} {summary.diagnosis.advice}")
    return {"evaluation": summary.model_dump(mode="json"), "overlap": overlap.model_dump(mode="json")}
