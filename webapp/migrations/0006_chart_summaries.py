from typing import Any

from django.db import migrations

from webapp.actions.chart_summaries import summarise_run


def summarise_stored_runs(apps: Any, _schema_editor: Any) -> None:
    for run in list(apps.get_model("webapp", "Run").objects.only("pk")):
        summarise_run(run)


class Migration(migrations.Migration):
    atomic = False  # Each run has a transaction of its own, and doing one again is harmless.
    dependencies = [("webapp", "0005_scale")]
    operations = [migrations.RunPython(summarise_stored_runs, migrations.RunPython.noop)]
