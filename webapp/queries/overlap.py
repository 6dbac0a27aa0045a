"""Whether a model is evaluated on prompts that it was trained on."""

from collections.abc import Sequence

from webapp.evaluating.copies import find_copies
from webapp.evaluating.summary import MOST_EXAMPLES_LISTED, Overlap, TrainedOn
from webapp.models import DatasetVersion, Evaluation, Run, Split
from webapp.queries.evaluation_answers import scores_by_example
from webapp.statistics.means import mean_score
from webapp.stored.indexes import listed_positions
from workers.examples import ExampleFile

# What a page may do while someone waits. A worker reads everything.
_BYTES_FOR_A_PAGE = 4_000_000
_COMPARED_FOR_A_PAGE, _COMPARED_BY_A_WORKER = 2_000, 100_000


def training_overlap(evaluation: Evaluation) -> Overlap:
    """The stored one once it has ended. Until then, as much as is quick to check."""
    return Overlap.model_validate(evaluation.overlap) if evaluation.is_summarised else fresh_overlap(evaluation)


def fresh_overlap(evaluation: Evaluation, *, thorough: bool = False) -> Overlap:
    if evaluation.source is None:
        return Overlap()
    dataset, split = evaluation.run.dataset_version, evaluation.settings.split
    overlap, copies = _overlap(evaluation.source, dataset, split, evaluation.positions, thorough)
    if copies:
        others = [score for index, score in scores_by_example(evaluation).items() if index not in copies]
        overlap.mean_without = mean_score(others) if others else None
    return overlap


def expected_overlap(source: Run | None, dataset: DatasetVersion, split: str, positions: Sequence[int]) -> Overlap:
    """Before a launch."""
    return _overlap(source, dataset, split, positions, thorough=False)[0] if source else Overlap()


def runs_behind(run: Run) -> list[Run]:
    """The run, those that it was forked from, and those that trained the model it started from, and so on back."""
    found = [run]
    for each in found:
        found += [earlier for earlier in {each.parent, each.model_run} if earlier and earlier not in found]
    return found


def _overlap(
    source: Run, dataset: DatasetVersion, split: str, positions: Sequence[int], thorough: bool
) -> tuple[Overlap, set[int]]:
    overlap, exact, near = Overlap(checked=len(positions)), set[int](), set[int]()
    path, read = dataset.path(split), set[str]()
    bytes_left = _BYTES_FOR_A_PAGE - path.stat().st_size * len(positions) // max(dataset.count_in(split), 1)
    for run in runs_behind(source):
        trained = run.dataset_version
        if trained.digest in read:
            continue
        read.add(trained.digest)
        is_same, size = trained.digest == dataset.digest, trained.path(Split.TRAIN).stat().st_size
        found: set[int] | None = None
        if is_same and split == Split.TRAIN:
            exact |= (found := set(positions))
        elif thorough or size <= bytes_left:
            bytes_left -= size
            examples, most = ExampleFile(path), _COMPARED_BY_A_WORKER if thorough else _COMPARED_FOR_A_PAGE
            copies = find_copies({at: examples[at] for at in positions}, ExampleFile(trained.path(Split.TRAIN)), most)
            exact, near, found = exact | copies.exact, near | copies.near, copies.exact | copies.near
            overlap.near_checked &= copies.near_checked
        elif is_same:  # Its import has listed them.
            exact |= (found := set(listed_positions(path, "overlap")).intersection(positions))
            overlap.near_checked = False
        count = None if found is None else len(found)
        overlap.trained_on.append(TrainedOn(run=run.pk, run_name=run.name, dataset=str(trained), copies=count))
    overlap.exact, overlap.near = len(exact), len(near - exact)
    overlap.examples = sorted(exact | near)[:MOST_EXAMPLES_LISTED]
    return overlap, exact | near
