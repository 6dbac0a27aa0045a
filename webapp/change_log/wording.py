"""What the audit log calls each route's change. A route that is not here is logged under its own name."""

import re

from django.http import HttpRequest

from webapp.api.gate import ROOT

# Labels are a log of their own. The rest are drafts, previews and trials, which change nothing that others see.
UNLOGGED = frozenset(
    {
        *("review_next", "review_task", "review_draft", "rate_rollout", "sign_in", "sign_out"),
        *("autosave_rubric", "discard_rubric_draft", "propose_criteria", "steer_upload", "cancel_errand"),
        *("try_reward", "try_example", "try_search", "try_cases", "keep_case", "check_judge"),
        *("preflight", "check_evaluation", "playground", "chat", "delete_chat", "storage"),
        *("purge_dataset", "purge_example", "purge"),  # Confirming one writes its own line.
    }
)
WORDS = {
    "change_access": "Changed someone's access",
    "revoke_invitation": "Revoked an invitation",
    "test_webhook": "Tested the webhook",
    "upload_dataset": "Uploaded a dataset",
    "upload_dataset_version": "Uploaded a dataset version",
    "hub_dataset": "Fetched a dataset",
    "hub_dataset_version": "Fetched a dataset version",
    "dataset_preview": "Imported a dataset",
    "save_prompt": "Saved a prompt to a dataset",
    "new_rubric": "Made a rubric",
    "edit_rubric": "Edited a rubric",
    "new_judge": "Registered a judge",
    "judge": "Edited a judge",
    "new_reward": "Made a reward",
    "edit_reward": "Edited a reward",
    "method_example": "Added a method's example",
    "launch": "Launched a run",
    "clone_run": "Cloned a run",
    "import_run": "Imported a run's file",
    "describe_run": "Edited a run's name, tags or notes",
    "run_additions": "Changed who approves a run's additions",
    "decide_addition": "Decided on an addition",
    "decide_suggestion": "Decided on an addition",
    "pause_run": "Paused a run",
    "fork_run": "Forked a run",
    "switch_reward": "Switched a run's reward",
    "prioritise_run": "Changed a run's priority",
    "pipeline_new": "Launched a pipeline",
    "pipeline_edit": "Launched an edited pipeline",
    "pipeline_import": "Imported a pipeline's file",
    "go_on": "Told a stage to go on",
    "new_queue": "Made a queue",
    "edit_queue": "Edited a queue",
    "add_more": "Added items to a queue",
    "gold": "Changed a queue's gold items",
    "adjudicate": "Adjudicated an item",
    "send_rollout": "Sent a rollout to experts",
    "dismiss_alert": "Dismissed an alert",
    "import_labels": "Uploaded labels",
    "label_upload": "Imported or discarded labels",
    "improve": "Began a repair",
    "choose_corrections": "Began a repair",
    "repair_rubric": "Began a repair",
    "repair": "Acted on a repair",
    "new_replay": "Began a replay",
    "new_evaluation": "Launched an evaluation",
    "evaluate_again": "Launched an evaluation",
    "new_comparison": "Launched a comparison",
    "new_blind_test": "Began a blind test",
    "new_sweep": "Launched a sweep",
    "new_blind_spot_probe": "Launched a diagnostic",
    "new_weight_geometry": "Launched a diagnostic",
    "run_weights": "Began an export",
    "pin_checkpoint": "Pinned a checkpoint",
    "unpin_checkpoint": "Unpinned a checkpoint",
    "delete_checkpoint": "Deleted a checkpoint",
    "retry_export": "Retried an export",
    "cancel_export": "Cancelled an export",
    "delete_export": "Deleted an export",
    "push_export": "Pushed an export to the Hub",
    "cancel_push": "Cancelled a push",
    **{
        f"{verb}_{noun.split()[1]}": f"{done} {noun}"
        for verb, done in (("stop", "Stopped"), ("resume", "Resumed"))
        for noun in ("a run", "a pipeline", "a sweep", "an evaluation")
    },
    **{
        f"archive_{noun}": f"Archived or restored {'an' if noun == 'evaluation' else 'a'} {noun}"
        for noun in ("dataset", "rubric", "reward", "judge", "run", "pipeline", "queue", "sweep", "evaluation")
    },
}
# By the method and the route, since one route has several operations.
API_WORDS = {
    "POST datasets": "Imported a dataset",
    "POST datasets/<id>/versions": "Imported a dataset",
    "POST dataset-imports": "Imported a dataset",
    "POST rubrics": WORDS["new_rubric"],
    "POST rubrics/<id>/versions": WORDS["edit_rubric"],
    "POST rewards": WORDS["new_reward"],
    "POST rewards/<id>/versions": WORDS["edit_reward"],
    "POST runs": WORDS["launch"],
    "PATCH runs/<id>": "Edited a run",
    "PATCH runs/<id>/checkpoints/<step>": "Pinned or unpinned a checkpoint",
    "PATCH runs/<id>/additions/<addition_id>": WORDS["decide_addition"],
    "POST runs/<id>/exports": WORDS["run_weights"],
    "POST evaluations": WORDS["new_evaluation"],
    "DELETE exports/<id>": WORDS["delete_export"],
    "POST queues": WORDS["new_queue"],
    "POST queues/<id>/items": WORDS["send_rollout"],
    "PUT items/<id>/adjudication": WORDS["adjudicate"],
    "POST label-imports": "Imported labels",
    "PATCH workers/queue/<id>": WORDS["prioritise_run"],
    **{
        f"POST {noun}s/<id>/{verb}": WORDS[f"{verb}_{noun}"]
        for noun in ("run", "evaluation")
        for verb in ("stop", "resume")
    },
    **{
        f"PATCH {noun}s/<id>": WORDS[f"archive_{noun}"]
        for noun in ("dataset", "rubric", "reward", "evaluation", "queue")
    },
}


def action_of(request: HttpRequest) -> str | None:
    match = request.resolver_match
    if match is None:
        return None
    if request.path_info.startswith(ROOT):
        route = re.sub(r"<\w+:", "<", f"/{match.route}".removeprefix(ROOT))
        operation = f"{request.method} {route}"
        return None if route.startswith("review/") else API_WORDS.get(operation, operation)
    name = match.url_name or match.route
    return None if name in UNLOGGED else WORDS.get(name, name.replace("_", " ").capitalize())
