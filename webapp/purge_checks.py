"""What can no longer be done with data that has been purged, or is being. Each check raises a Refusal."""

from collections.abc import Iterable

from rewards.refusals import Refusal
from webapp.models import DatasetVersion, Purge, RewardVersion, Run, Split
from workers.methods.objectives.grpo import Grpo
from workers.methods.objectives.offline import Offline


def require_unpurged(datasets: Iterable[DatasetVersion], rewards: Iterable[RewardVersion | None]) -> None:
    """For a launch, inside its transaction."""
    for version in _at_rest(datasets, rewards):
        if version.purged:
            latest = version.dataset.versions.first()
            advice = f"Use {latest}, which is without them." if latest and not latest.purged else "Choose another."
            raise Refusal(f"An admin has purged examples from {version}. {advice}", field="dataset")


def require_resumable(run: Run) -> None:
    """For a resume or a fork. Training passes over purged examples, but other work is planned by position."""
    (version,) = _at_rest([run.dataset_version], [run.reward_to_carry_over if run.pk else run.reward_version])
    is_emptied = any(0 < version.count_in(split) == version.purged_in(split) for split in Split.values)
    keeps_its_places = isinstance(run.objective, Grpo | Offline) and not run.spec.skip_long_prompts
    if version.purged and (is_emptied or not keeps_its_places or hasattr(run, "stage")):
        raise Refusal(f"This cannot go on, because an admin has purged examples that it needs from {version}.")


def _at_rest(datasets: Iterable[DatasetVersion], rewards: Iterable[RewardVersion | None]) -> list[DatasetVersion]:
    """As they are now. Confirming a purge locks the same rows, so one of the two sees the other."""
    chosen = DatasetVersion.objects.filter(pk__in=[version.pk for version in datasets])
    versions = list(chosen.select_for_update(no_key=True).order_by("pk"))
    for extent in (purge.extent for purge in Purge.objects.under_way()):
        ids = ({each.pk for each in versions}, {each.pk for each in rewards if each})
        if extent and (ids[0].intersection(extent.version_ids) or ids[1].intersection(extent.rewards)):
            raise Refusal("An admin is purging examples that this would use. Try again once that has finished.")
    return versions
