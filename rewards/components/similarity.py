from typing import Literal

from pydantic import Field

from rewards.embedding_models import cosine, embedding_setting
from rewards.overlap import METRICS
from rewards.template_comparison import TemplateComparison
from rewards.types import Completion, Example, Score


class Similarity(TemplateComparison):
    """How alike the reply and the reference are, from 0 to 1: by shared words (ROUGE, BLEU, GLEU, METEOR, Jaccard),
    by characters (fuzzy match), or by meaning (the cosine of their embeddings).
    """

    title = "Text similarity"

    kind: Literal["similarity"] = "similarity"
    metric: Literal[
        "rouge_l",
        "rouge_1",
        "rouge_2",
        "rouge_3",
        "rouge_4",
        "rouge_5",
        "fuzzy_match",
        "bleu",
        "gleu",
        "meteor",
        "jaccard",
        "cosine",
    ] = Field("rouge_l", title="Metric", description="Only cosine needs a model.")
    model: str = embedding_setting("For cosine.")

    def score(self, example: Example, completion: Completion) -> Score:
        text, reference = (part.strip() for part in self.texts(example, completion))
        if not (text and reference):
            return Score(1.0, "Both texts are empty.") if text == reference else Score(0.0, "One text is empty.")
        measured = self._cosine(text, reference) if self.metric == "cosine" else METRICS[self.metric](text, reference)
        return Score(min(max(float(measured), 0.0), 1.0), f"{self.metric} is {measured:.3f}.")

    def _cosine(self, text: str, reference: str) -> float:
        from rewards.local_models import embed

        return cosine(*embed(self.model, [text, reference]))
