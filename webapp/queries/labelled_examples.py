"""Labels as the examples of a dataset, each saying which items it came from."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from rewards.types import Example
from webapp.models import Queue
from webapp.queries.label_scope import Scope
from webapp.queries.training_rows import preference_rows, sft_rows
from workers.rows import CAME_FROM, CHOSEN, COMPLETION, LABELLED_BY, REJECTED, VERIFIED, item_origin


def labelled_examples(queues: Sequence[Queue], form: Literal["pairs", "demonstrations"]) -> Iterator[Example]:
    if not queues:
        return
    # Together, so that a pair which two queues hold counts once, and a contradiction not at all.
    scope = Scope(queues[0], queues[1:])
    items: dict[str, list[tuple[int, str | None]]] = defaultdict(list)
    for pk, prompt, reference in (
        scope.items().filter(labels__isnull=False).distinct().values_list("pk", "prompt", "reference")
    ):
        items[json.dumps(prompt, sort_keys=True)].append((pk, reference))

    def example(prompt: list[dict[str, Any]], **fields: Any) -> Example:
        sources = items[json.dumps(prompt, sort_keys=True)]
        origin = {LABELLED_BY: "experts", CAME_FROM: [item_origin(pk) for pk, _ in sources]}
        return Example(prompt=prompt, reference=sources[0][1], fields=fields | origin)

    if form == "pairs":
        for row in preference_rows(scope):
            yield example(row["prompt"], **{side: row[side][0]["content"] for side in (CHOSEN, REJECTED)})
    else:
        for row in sft_rows(scope):
            yield example(row["messages"][:-1], **{COMPLETION: row["messages"][-1]["content"], VERIFIED: True})
