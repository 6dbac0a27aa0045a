"""The figures at the top of a run's dashboard, led by what the run learns from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from webapp.models import Run
from webapp.queries.runs import Summary
from webapp.templatetags.display import amount, percent, score
from workers.methods.objectives.distillation import Distillation
from workers.methods.objectives.offline import Imitation, Offline, Preference


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    notes: Sequence[str] = ()


def run_tiles(run: Run, summary: Summary) -> Iterator[Tile]:
    objective, values = run.objective, summary.latest.values if summary.latest else {}
    if isinstance(objective, Distillation):
        yield Tile("KL from the teacher", amount(values.get("teacher_kl")))
    elif objective.trains and not run.is_steered:
        yield Tile("Loss", amount(values.get("loss")))
    if run.has_scored_rollouts:
        yield Tile("Reward", score(values.get("reward")))
    yield from _held_out_tiles(run, summary)
    if isinstance(objective, Imitation):
        yield Tile("Token accuracy", percent(values.get("token_accuracy")))
    if isinstance(objective, Preference):
        yield Tile("Pair accuracy", percent(values.get("pair_accuracy")))
        yield Tile("Margin", amount(values.get("margin")))
    if run.is_steered:
        yield Tile("Tied groups", percent(values.get("tied_share")))
    elif objective.has_rollouts:
        yield Tile("Tokens in an answer", amount(values.get("length")))
    if objective.has_rollouts:
        yield Tile("Cut off", percent(values.get("truncated_share")))
    if run.has_scored_rollouts:
        yield Tile("Unscored", percent(values.get("unscored_share")))
    if objective.trains:
        speed = values.get("tokens_per_second")
        yield Tile("Tokens a second", amount(speed and round(speed)))


def _held_out_tiles(run: Run, summary: Summary) -> Iterator[Tile]:
    first, last, losses = summary.first_held_out, summary.last_held_out, summary.held_out_losses
    is_accuracy = run.objective.makes == "reward"
    if is_accuracy or run.is_steered or run.answers_held_out:
        shown = percent if is_accuracy else score
        notes = [f"from {shown(first.reward)}"] if first and first != last else []
        if last and last.hidden_accuracy is not None:
            notes.append(f"{percent(last.hidden_accuracy)} truly right")
        if last and last.unscored:
            notes.append(f"{last.unscored:,} unscored")
        yield Tile("Held-out pair accuracy" if is_accuracy else "Held-out score", shown(last and last.reward), notes)
    elif isinstance(run.objective, Offline):
        notes = [f"from {amount(losses[0])}"] if len(losses) > 1 else []
        yield Tile("Held-out loss", amount(losses[-1] if losses else None), notes)
