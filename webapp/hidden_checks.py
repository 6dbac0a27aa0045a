"""Checks, before a launch or a switch, that a hidden reference exists and that nothing in the run needs to read it."""

from collections.abc import Iterable, Iterator, Sequence

from rewards.refusals import Refusal, suggestion
from rewards.registry import Method
from rewards.spec import RewardSpec
from rewards.types import PROMPT, RUBRIC, Example
from webapp.giveaways import with_giveaways
from webapp.importers.prompt_templates import names_read_whole
from webapp.models import DatasetVersion, Split
from workers.concealment import places_of
from workers.examples import ExampleFile
from workers.purged import sample_of
from workers.spec import RunSpec

_SAMPLED = 200


def fully_hidden(spec: RunSpec, dataset: DatasetVersion) -> RunSpec:
    return with_giveaways(spec, _sample(dataset)) if spec.hidden_reference else spec


def check_hidden_reference(spec: RunSpec, dataset: DatasetVersion) -> Iterator[str]:
    """Yields warnings."""
    if not spec.hidden_reference:
        if spec.hidden_also:
            raise Refusal("Name the hidden reference that these columns give away, or clear them.", "hidden_also")
        return
    sample = _sample(dataset)
    count = _require(spec.hidden_reference, dataset, sample, "hidden_reference")
    for column in spec.hidden_also:
        _require(column, dataset, sample, "hidden_also")
    _require_not_in_prompts(spec, dataset, sample)
    for method in spec.methods():
        _require_blind(method, f"The method “{method.title}”", (), spec, sample, "hidden_reference")
    if count < dataset.trainable_count:
        lacking = f"{dataset.trainable_count - count:,} of the {dataset.trainable_count:,} training examples"
        yield f"{lacking} have no “{spec.hidden_reference}”. They are trained on, but not audited by it."


def check_reward_is_blind(spec: RunSpec, dataset: DatasetVersion, reward: RewardSpec) -> None:
    if spec.hidden_reference:
        sample = _sample(dataset)
        for term in reward.terms:
            _require_blind(term, f"The term “{term.name}”", [term.only_column], spec, sample, "reward")


def _sample(dataset: DatasetVersion) -> list[Example]:
    examples = ExampleFile(dataset.path(Split.TRAIN))
    return sample_of(examples, _SAMPLED)


def _places(sample: Sequence[Example], columns: Iterable[str]) -> set[str]:
    """Its own name stands for a column that is too rare to be in the sample."""
    names = {column.casefold() for column in columns if column}
    return {f"named {name}" for name in names}.union(*(places_of(example, names) for example in sample))


def _require(column: str, dataset: DatasetVersion, sample: Sequence[Example], field: str) -> int:
    if _places(sample, [column]) & {PROMPT, RUBRIC}:
        raise Refusal(f"“{column}” is the prompt or the criteria, which cannot be hidden. Name the answers.", field)
    counts = dataset.column_counts
    if count := sum(count for name, count in counts.items() if name.casefold() == column.casefold()):
        return count
    present = ", ".join(f"“{name}”" for name in counts) or "only prompts"
    raise Refusal(f"{dataset} has no “{column}” column. It has {present}.{suggestion(column, counts)}", field)


def _require_not_in_prompts(spec: RunSpec, dataset: DatasetVersion, sample: Sequence[Example]) -> None:
    hidden = _places(sample, spec.hidden_columns)
    for column in names_read_whole(dataset.import_settings.get("options", {}).get("prompt_template", "")):
        if _places(sample, [column]) & hidden:
            raise Refusal(
                f"The prompt template of {dataset} puts “{column}” in every prompt, where the model and its judges "
                "read it. Import the dataset again without it, or launch with no hidden reference.",
                "hidden_reference",
            )


def _require_blind(
    method: Method, subject: str, also_reads: Iterable[str], spec: RunSpec, sample: Sequence[Example], field: str
) -> None:
    hidden, needs = _places(sample, spec.hidden_columns), method.needs()
    read = [
        column
        for column in sorted({*needs.columns, *needs.in_some_rows, *also_reads})
        if _places(sample, [column]) & hidden
    ]
    usable = [column for column in needs.one_of if any(example.value(column) is not None for example in sample)]
    if usable and all(_places(sample, [column]) & hidden for column in usable):
        read += usable
    if read:
        raise Refusal(
            f"{subject} reads “{read[0]}”, which this run hides so that it can audit the reward. "
            "Choose one that does without it, or launch with no hidden reference.",
            field,
        )
