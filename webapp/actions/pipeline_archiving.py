from rewards.refusals import Refusal
from webapp.actions.pipeline_states import locked
from webapp.models import Pipeline


def archive_pipeline(pipeline: Pipeline, *, archived: bool) -> None:
    """Hides it from the list, or brings it back. Its runs, datasets and queues stay as they are."""
    with locked(pipeline.pk) as pipeline:
        if archived and pipeline.is_live:
            raise Refusal("Stop the pipeline before archiving it.")
        pipeline.archived = archived
        pipeline.save(update_fields=["archived"])
