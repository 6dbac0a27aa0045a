"""What stands on a run's checkpoints. This one rule decides both what is pruned and what can be deleted by hand."""

from collections import defaultdict
from collections.abc import Iterator

from django.db.models import Q

from webapp.models import Pipeline, PipelineState, Run, RunState
from workers.holds import models_of

Dependant = Run | Pipeline


def dependants_of(run: Run, last_step: int) -> defaultdict[int, list[Dependant]]:
    """By step. A finished run's own model counts as its last checkpoint."""
    key = run.key.hex
    dependants: defaultdict[int, list[Dependant]] = defaultdict(list)
    for dependant, needed in _naming(run):
        for step in {Run.step_in(model) or last_step for model in needed if key in model}:
            dependants[step].append(dependant)
    return dependants


def need_of(dependant: Dependant) -> str:
    if isinstance(dependant, Pipeline):
        named, is_at_rest = f"The pipeline “{dependant.name}”", not dependant.is_live
    else:
        named, is_at_rest = f"“{dependant.name}” (run {dependant.pk})", dependant.has_ended
        if dependant.objective.trains:
            return f"{named} stands on it."
    return f"{named} has yet to finish with it.{' Resume that, or archive it.' * is_at_rest}"


def _naming(run: Run) -> Iterator[tuple[Dependant, list[str]]]:
    key = run.key.hex
    naming = Run.objects.filter(Q(definition__model__icontains=key) | Q(definition__objective__icontains=key))
    for later in naming.filter(Q(evaluation=None) | ~Q(state=RunState.SUCCEEDED), pk__gt=run.pk).reverse():
        yield later, _needed_by(later)
    unfinished = Pipeline.objects.filter(archived=False).exclude(state=PipelineState.SUCCEEDED)
    for pipeline in unfinished.filter(definition__icontains=key).reverse():
        yield pipeline, models_of(pipeline.spec)


def _needed_by(later: Run) -> list[str]:
    has_weights = later.objective.trains and later.checkpoints.exists()
    is_put_away = later.archived and later.has_ended
    if later.state != RunState.SUCCEEDED:
        return models_of(later.spec) if has_weights or not is_put_away else []
    # An adapter is of no use without its base. Whole weights need theirs only to be forked or compared with it.
    return [later.spec.model] if has_weights and (later.spec.tuning == "lora" or not is_put_away) else []
