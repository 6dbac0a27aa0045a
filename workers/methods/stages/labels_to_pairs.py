from typing import Literal

from workers.methods.stages.from_labels import FromLabels
from workers.rows import CHOSEN, REJECTED


class LabelsToPairs(FromLabels):
    """Makes chosen and rejected pairs from experts' rankings, marks, scores and corrections, of every round so far."""

    title = "Labels to pairs"
    form = "pairs"
    columns = (CHOSEN, REJECTED)

    kind: Literal["labels_to_pairs"] = "labels_to_pairs"
