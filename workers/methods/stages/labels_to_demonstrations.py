from typing import Literal

from workers.methods.stages.from_labels import FromLabels
from workers.rows import COMPLETION, VERIFIED


class LabelsToDemonstrations(FromLabels):
    """Makes replies to imitate from those that experts found correct or wrote themselves, in every round so far."""

    title = "Labels to demonstrations"
    form = "demonstrations"
    columns = (COMPLETION, VERIFIED)

    kind: Literal["labels_to_demonstrations"] = "labels_to_demonstrations"
