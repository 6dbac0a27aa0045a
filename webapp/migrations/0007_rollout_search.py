import logging
from typing import Any

from django.db import DatabaseError, migrations, transaction

_COPY_FROM_GROUPS = """
UPDATE webapp_rollout SET (group_run_id, group_step, group_split, group_tied) = (
    SELECT run_id, step, split, tied FROM webapp_group WHERE webapp_group.id = webapp_rollout.group_id
) WHERE group_run_id IS NULL
"""
_TEXT_INDEXES = {
    "rollout_trigrams": "webapp_rollout USING gin (text gin_trgm_ops)",
    "group_trigrams": "webapp_group USING gin (prompt_text gin_trgm_ops, reference gin_trgm_ops)",
}


def add_text_indexes(_apps: Any, editor: Any) -> None:
    if editor.connection.vendor != "postgresql":
        return
    editor.execute("ANALYZE webapp_rollout")
    try:
        with transaction.atomic(editor.connection.alias):
            editor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
            for name, definition in _TEXT_INDEXES.items():
                editor.execute(f"CREATE INDEX IF NOT EXISTS {name} ON {definition}")
    except DatabaseError as error:
        cause = str(error).partition("\n")[0]
        logging.getLogger(__name__).warning("Searching a long run's rollouts will be slow without pg_trgm: %s", cause)


def remove_text_indexes(_apps: Any, editor: Any) -> None:
    for name in _TEXT_INDEXES:
        editor.execute(f"DROP INDEX IF EXISTS {name}")


class Migration(migrations.Migration):
    dependencies = [("webapp", "0006_chart_summaries")]

    operations = [
        migrations.RunSQL(_COPY_FROM_GROUPS, migrations.RunSQL.noop),
        migrations.RunPython(add_text_indexes, remove_text_indexes),
    ]
