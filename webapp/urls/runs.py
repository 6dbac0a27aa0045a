from django.urls import path

from webapp.models import Run
from webapp.views import additions, archiving, launch, preflight, rollouts, runs, steering

urlpatterns = [
    path("runs/", runs.runs, name="runs"),
    path("runs/new/", launch.launch, name="launch"),
    path("runs/new/recipe/", launch.apply_recipe, name="apply_recipe"),
    path("runs/new/preflight/", preflight.preflight, name="preflight"),
    path("runs/new/preflight/<uuid:errand_id>/", preflight.findings, name="preflight_findings"),
    path("runs/import/", launch.import_run, name="import_run"),
    path("runs/<int:pk>/", runs.dashboard, name="run"),
    path("runs/<int:pk>/points/", runs.points, name="run_points"),
    path("runs/<int:pk>/describe/", runs.describe, name="describe_run"),
    path("runs/<int:pk>/clone/", launch.clone, name="clone_run"),
    path("runs/<int:pk>/stop/", runs.stop, name="stop_run"),
    path("runs/<int:pk>/resume/", runs.resume, name="resume_run"),
    path("runs/<int:pk>/pause/", runs.pause, name="pause_run"),
    path("runs/<int:pk>/switch/", steering.switch, name="switch_reward"),
    path("runs/<int:pk>/fork/", steering.fork, name="fork_run"),
    path("runs/<int:pk>/archive/", archiving.archive, {"model": Run}, name="archive_run"),
    path("runs/<int:pk>/additions/", additions.additions, name="run_additions"),
    path("runs/<int:pk>/additions/<int:addition_id>/", additions.decide, name="decide_addition"),
    path("runs/<int:pk>/settings/", runs.settings, name="run_settings"),
    path("runs/<int:pk>/RUN.toml", runs.export, {"with_data": False}, name="export_run"),
    path("runs/<int:pk>/run.zip", runs.export, {"with_data": True}, name="export_run_with_data"),
    path("runs/<int:pk>/log/", runs.log, name="run_log"),
    path("runs/<int:pk>/log/<int:number>/", runs.download_log, name="download_log"),
    path("runs/<int:pk>/rollouts/", rollouts.rollouts, name="rollouts"),
    path("runs/<int:pk>/groups/<int:group_id>/", rollouts.group, name="group"),
]
