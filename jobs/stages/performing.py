"""The errand that performs a stage, as far as it can go before a run or experts must take over."""

import contextlib
from itertools import chain
from typing import Any

from jobs.progress import Progress
from jobs.stages.bench import WorkerBench
from jobs.stages.inputs import SourceRows
from jobs.stages.scoring import score_of
from rewards.spec import RewardSpec
from webapp.actions.advancing import PerformStage, advance
from webapp.actions.stage_work import StageLost, finish_stage
from webapp.models import Errand, Stage
from workers.methods.stages.bench import NotYet


def _perform_stage(errand: Errand, progress: Progress) -> dict[str, Any]:
    stage = Stage.objects.get(pk=PerformStage.model_validate(errand.request).stage)
    with contextlib.suppress(NotYet, StageLost):
        bench = WorkerBench(stage, errand, progress)
        outputs = _outputs(stage, bench) if stage.method else _score(stage, bench)
        finish_stage(stage, errand, list(bench.facts.items()), **outputs)
    advance(stage.pipeline_id)
    return {}


def _outputs(stage: Stage, bench: WorkerBench) -> dict[str, Any]:
    assert stage.method
    carried = bench.inputs.earlier_datasets()[-1:] if getattr(stage.method, "accumulate", False) else []
    if lack := bench.inputs.lack():
        return {"skipped_because": lack, "dataset": next(iter(carried), None)}
    rows = stage.method.perform(bench)
    if stage.method.makes == "data":
        return {"dataset": bench.store(chain(SourceRows(carried), rows or ()), carried)}
    if stage.method.makes == "reward" and stage.run:
        term = {"kind": "reward_model", "model": str(stage.run.folder.output_path())}
        return {"reward": RewardSpec.model_validate({"terms": [term]})}
    return {}


def _score(stage: Stage, bench: WorkerBench) -> dict[str, Any]:
    spec = stage.pipeline.spec
    if spec.score == "never":
        return {"skipped_because": "Held-out scoring was turned off."}
    for earlier in bench.inputs.scores():
        if earlier.run and earlier.run.spec.model == bench.inputs.model() and not stage.run:
            bench.note(
                "Copied",
                f"The model has not changed since round {earlier.round}."
                if earlier.round
                else "The model has not been trained.",
            )
            return {"score": score_of(earlier.run, spec.score_by)}
    return {"score": score_of(bench.evaluate(), spec.score_by)}


HANDLERS = {"perform_stage": _perform_stage}
