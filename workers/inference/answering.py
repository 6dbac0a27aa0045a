"""Does what a request asks. Whatever needs torch is imported only then, so that trying a rule is quick."""

import time
from typing import Any

from rewards.context import StepContext
from rewards.judges.checking import check_judge
from rewards.judges.drafting import draft_criteria
from rewards.learning import fit_learned_reward
from rewards.loading_lock import LOADING
from rewards.local_models import embed
from rewards.readiness import require_ready
from rewards.scoring import score_groups
from rewards.types import CompletionGroup
from workers.inference.caller import Caller
from workers.inference.requests import (
    CheckJudge,
    DraftCriteria,
    Embed,
    FitLearnedReward,
    Preflight,
    Request,
    ScoredGroups,
    ScoreGroups,
    Tried,
    TryReward,
    WriteReply,
)


def answer(request: Request, caller: Caller) -> dict[str, Any]:
    match request:
        case CheckJudge():
            caller.report("Asking the judge")
            return {"report": check_judge(request.judge)}
        case DraftCriteria():
            caller.report("The judge is drafting criteria")
            criteria = draft_criteria(request.judge, request.prompt, request.reference, caller.ledger)
            return {"criteria": [criterion.model_dump(mode="json") for criterion in criteria]}
        case Embed():
            caller.report(f"Embedding {len(request.texts):,} texts")
            return {"vectors": embed(request.model, request.texts) if request.texts else []}
        case FitLearnedReward():
            caller.report(f"Learning from {len(request.cases):,} replies")
            return fit_learned_reward(request.model, request.cases).model_dump(mode="json")
        case ScoreGroups():
            require_ready(request.reward)
            caller.carry_on(request.spent)
            results = score_groups(request.reward, request.groups, StepContext(ledger=caller.ledger))
            return ScoredGroups(results=results, spent=caller.ledger.dump()).model_dump(mode="json")
        case TryReward():
            return _try(request, caller).model_dump(mode="json")
        case WriteReply():
            caller.report("Starting")
            with LOADING:
                from workers.inference.replying import write_reply

            return write_reply(request, caller).model_dump(mode="json")
        case Preflight():
            caller.report("Starting the checks")
            with LOADING:
                from workers.inference.preflight import preflight

            return preflight(request, caller).model_dump(mode="json")


def _try(request: TryReward, caller: Caller) -> Tried:
    require_ready(request.reward)
    groups = []
    for trial in request.trials:
        completion = trial.completion
        if completion is None:
            caller.report("Starting")
            with LOADING:
                from workers.inference.sampling import sample_answer

            completion = sample_answer(request.model, trial.example, request.max_new_tokens, caller.report)
        groups.append(CompletionGroup(trial.example, [completion]))

    caller.report("Scoring")
    context, started = StepContext(ledger=caller.ledger), time.perf_counter()
    results = [result for (result,) in score_groups(request.reward, groups, context)]
    return Tried(
        completions=[group.completions[0] for group in groups],
        results=results,
        usage=context.ledger.total(),
        seconds=time.perf_counter() - started,
    )
