from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from rewards import local_models
from rewards.editing.edits import Edit
from rewards.editing.term import EditCheck
from rewards.registry import LOCAL_MODEL
from rewards.types import Example


class EditFluency(EditCheck):
    """The share of the reply's edits that leave their sentence fluent, to a language model or a classifier.

    `accepted_edits` describes the reply's format. With a language model, an edit passes unless it raises the sentence's
    mean surprisal, in nats a token, by more than the tolerance. With a label, the model is a classifier, such as one
    trained on CoLA, and must give the edited sentence that label with a probability of 0.5 or more.

    A language model is the coarser check: a run of common words, such as “the of the”, can pass. Prefer a classifier.
    """

    title = "Edits read well"

    kind: Literal["edit_fluency"] = "edit_fluency"
    model: str = Field(
        "distilbert/distilgpt2",
        title="Model",
        description="A causal language model or, with a label, a classifier. It runs on this machine.",
        min_length=1,
        json_schema_extra=LOCAL_MODEL,
    )
    label: str = Field(
        "", title="Label", description="A classifier's label for fluent text. Empty for a language model."
    )
    tolerance: float = Field(
        0.5, title="Tolerance", description="How much a language model's surprisal may rise, in nats a token."
    )

    def faults(self, example: Example, edits: Sequence[Edit]) -> list[str]:
        edited = [edit.edited for edit in edits]
        if self.label:
            least = map(min, local_models.label_probabilities(self.model, edited, self.label))
            return ["" if chance >= 0.5 else f"is fluent with probability {chance:.0%}" for chance in least]
        surprisals = local_models.surprisals(self.model, [*(edit.sentence for edit in edits), *edited])
        rises = (after - before for before, after in zip(surprisals, surprisals[len(edits) :], strict=False))
        return ["" if rise <= self.tolerance else f"raises the surprisal by {rise:.2f}" for rise in rises]
