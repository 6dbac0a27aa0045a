"""What differs between runs before they train: their settings, data and rewards."""

from collections.abc import Iterator, Sequence

from django.utils.text import get_text_list

from webapp.models import Run
from webapp.queries.settings import run_settings
from webapp.queries.switches import reward_ranges

_NOT_USED = "–"


def differing_settings(runs: Sequence[Run]) -> list[tuple[str, list[str]]]:
    """A label, and each run's value."""
    each = [_settings(run) for run in runs]
    if len({run.definition["model"] for run in runs}) > len({run.model_name for run in runs}):
        for run, settings in zip(runs, each, strict=True):  # Their short names would hide that they differ.
            settings["Main", "Model"] = run.definition["model"]
    if len({run.dataset_version_id for run in runs}) > len({str(run.dataset_version) for run in runs}):
        for run, settings in zip(runs, each, strict=True):
            settings["Main", "Dataset"] += f" ({run.dataset_version.digest[:8]})"
    rows = {key: [settings.get(key, _NOT_USED) for settings in each] for own in each for key in own}
    return [
        (f"Objective: {label.lower()}" if section == "Objective" else label, values)
        for (section, label), values in rows.items()
        if len(set(values)) > 1
    ]


def run_warnings(runs: Sequence[Run]) -> Iterator[str]:
    """Versions with the same content count as one, whatever they are called."""
    rewarded = [run for run in runs if run.reward_version_id]
    if len({used.version.digest for run in rewarded for used in reward_ranges(run)}) > 1:
        listed = _who_has({run: _rewards(run) for run in rewarded})
        yield f"The reward versions differ, so rewards and held-out scores are not on one scale: {listed}."
    if len({run.dataset_version.digest for run in runs}) > 1:
        listed = _who_has({run: str(run.dataset_version) for run in runs})
        yield f"The datasets differ, so the curves are not over the same examples: {listed}."


def _who_has(values: dict[Run, str]) -> str:
    holders = {value: [str(run.pk) for run, own in values.items() if own == value] for value in values.values()}
    return "; ".join(
        f"run {ids[0]} has {value}" if len(ids) == 1 else f"runs {get_text_list(ids, 'and')} have {value}"
        for value, ids in holders.items()
    )


def _settings(run: Run) -> dict[tuple[str, str], str]:
    found = {("Main", "Model"): "", ("Main", "Dataset"): str(run.dataset_version), ("Main", "Reward"): _rewards(run)}
    found |= {(section, label): value for section, rows in run_settings(run.spec).items() for label, value in rows}
    origin = f"Run {run.parent_id} at step {run.forked_at_step:,}" if run.parent_id else _NOT_USED
    return found | {("Main", "Model"): run.model_name, ("Main", "Forked from"): origin}


def _rewards(run: Run) -> str:
    used = (f"{each.version} from step {each.first:,}" if each.switch else each.version for each in reward_ranges(run))
    return ", then ".join(map(str, used)) or "None"
