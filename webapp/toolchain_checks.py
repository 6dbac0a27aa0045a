"""Whether the languages that a dataset's examples name can be run."""

from collections import Counter
from collections.abc import Iterator, Sequence

from django.conf import settings

from rewards.components.code_tests import CodeTests
from rewards.programs.languages import LANGUAGES
from rewards.programs.toolchains import require_toolchain
from rewards.refusals import Refusal
from rewards.spec import RewardSpec
from rewards.templates import MissingFromExample
from rewards.types import Example
from webapp.models import DatasetVersion, Split
from workers.examples import ExampleFile
from workers.purged import sample_of
from workers.spec import RunSpec

_SAMPLED = 500


def check_languages(spec: RunSpec, dataset: DatasetVersion, reward: RewardSpec) -> Iterator[str]:
    """Refuses if too many examples would be unscored, and otherwise warns of those that would."""
    for term in reward.terms:
        if not (isinstance(term, CodeTests) and term.language_column):
            continue
        examples = ExampleFile(dataset.path(Split(spec.objective.split_read)))
        sample = sample_of(examples, _SAMPLED)
        if faults := _faults(term, sample):
            share = f"{faults.total():,} of the {len(sample):,} examples that were checked"
            causes = " ".join(cause for cause, _ in faults.most_common(len(LANGUAGES)))
            message = f"The term “{term.name}” cannot score {share}. {causes}"
            if faults.total() > spec.max_unscored_share * len(sample):
                raise Refusal(message, "reward")
            yield message


def _faults(term: CodeTests, sample: Sequence[Example]) -> Counter[str]:
    faults, wanted = Counter[str](), Counter[str]()
    for example in filter(term.applies_to, sample):
        try:
            wanted[term.language_of(example).title] += 1
        except MissingFromExample as missing:
            faults[str(missing).replace("This example", "An example")] += 1
    for language in LANGUAGES.values():
        try:
            # With a broker, the worker may be another machine.
            if wanted[language.title] and not settings.ENV.broker_url:
                require_toolchain(language)
        except Refusal as refusal:
            faults[refusal.message] += wanted[language.title]
    return faults
