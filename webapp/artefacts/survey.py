"""What the store holds, in the terms of the Storage page."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from webapp.artefacts.index import whole_under
from webapp.models.stored_files import StoredFile, StoredState
from webapp.storage import FOLDERS, LISTED, PARTS_OF_A_RUN, RunUse, Survey, caches_in


def stored_run_use(folder: Path) -> RunUse:
    sizes: Counter[str] = Counter()
    for name, size in whole_under(folder).values_list("name", "size"):
        sizes[_part_of(name)] += size
    return RunUse(**sizes)


def survey_store(home: Path, exported: Mapping[str, int]) -> Survey:
    areas, datasets, seen = Counter[str](), Counter[str](), set[str]()
    runs: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name, key, size in StoredFile.objects.filter(state=StoredState.WHOLE).values_list("name", "key", "size"):
        top, folder, *_ = name.split("/")
        area = FOLDERS.get(top, "Other")
        if top == "runs":
            runs[folder][part := _part_of(name)] += size
            area = "Logs and events" if part == "other" else part.capitalize()
        elif top == "datasets":
            datasets[folder] += size
        if key not in seen:
            seen.add(key)
            areas[area] += size
    uses = ((name, RunUse(**sizes, exports=exported.get(name, 0))) for name, sizes in runs.items())
    return Survey(
        taken_at=datetime.now(UTC),
        areas=[(name, size) for name, size in areas.most_common() if size],
        caches=caches_in(home, set()),
        runs=heapq.nlargest(LISTED, uses, key=lambda run: run[1].total),
        datasets=datasets.most_common(LISTED),
    )


def _part_of(name: str) -> str:
    return PARTS_OF_A_RUN.get(name.split("/")[2], "other")
