"""A reward term from another package, whose every score depends on the whole batch."""

import os
from pathlib import Path
from typing import Literal

from rewards.component import Component
from rewards.types import Score


class BatchShare(Component):
    """A reply's share of all the batch's code points, added up."""

    title = "Batch share"

    kind: Literal["batch_share"] = "batch_share"

    def score_groups(self, groups, context):
        sums = [[1 + sum(map(ord, completion.text)) for completion in group.completions] for group in groups]
        return [[Score(each / sum(map(sum, sums))) for each in group] for group in sums]


def installed_in(folder):
    """The environment in which a process finds it, through its entry point."""
    package = folder / "batch_share-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: batch-share\nVersion: 1\n")
    (package / "entry_points.txt").write_text(f"[gradeloop.methods]\nbatch_share = {__name__}:BatchShare\n")
    return {"PYTHONPATH": os.pathsep.join([str(folder), str(Path(__file__).parents[2])])}
