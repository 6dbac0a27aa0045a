from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from rewards import local_models
from rewards.editing.edits import Edit
from rewards.editing.term import EditCheck
from rewards.embedding_models import cosine, embedding_setting
from rewards.types import Example


class EditSimilarity(EditCheck):
    """The share of the reply's edits that leave their sentence's meaning much as it was, by the cosine of embeddings.

    `accepted_edits` describes the reply's format. Embeddings hardly notice a negation, and each embedder has a scale of
    its own, so try the threshold on a few edits.
    """

    title = "Edits keep the meaning"

    kind: Literal["edit_similarity"] = "edit_similarity"
    model: str = embedding_setting(advanced=False)
    threshold: float = Field(0.6, title="Least similarity", description="Before and after the edit.", ge=-1, le=1)

    def faults(self, example: Example, edits: Sequence[Edit]) -> list[str]:
        vectors = local_models.embed(self.model, [text for edit in edits for text in (edit.sentence, edit.edited)])
        cosines = map(cosine, vectors[::2], vectors[1::2])
        return ["" if value >= self.threshold else f"leaves a similarity of {value:.2f}" for value in cosines]
