from django.urls import path

from webapp.views import evaluation_answers, evaluation_launch, evaluations

urlpatterns = [
    path("evaluations/", evaluations.evaluations, name="evaluations"),
    path("evaluations/ticked/", evaluations.compare_ticked, name="compare_ticked_evaluations"),
    path("evaluations/new/", evaluation_launch.new_evaluation, name="new_evaluation"),
    path("evaluations/new/check/", evaluation_launch.check_evaluation, name="check_evaluation"),
    path("evaluations/<int:pk>/", evaluations.evaluation, name="evaluation"),
    path("evaluations/<int:pk>/again/", evaluation_launch.evaluate_again, name="evaluate_again"),
    path("evaluations/<int:pk>/stop/", evaluations.stop, name="stop_evaluation"),
    path("evaluations/<int:pk>/resume/", evaluations.resume, name="resume_evaluation"),
    path("evaluations/<int:pk>/archive/", evaluations.archive, name="archive_evaluation"),
    path("evaluations/<int:pk>/log/", evaluations.log, name="evaluation_log"),
    path("evaluations/<int:pk>/answers/", evaluation_answers.answers, name="evaluation_answers"),
    path("evaluations/<int:pk>/answers.jsonl", evaluation_answers.download, name="download_answers"),
    path("evaluations/<int:pk>/examples/<int:number>/", evaluation_answers.example, name="evaluated_example"),
    path("runs/<int:pk>/evaluations/", evaluations.of_run, name="run_evaluations"),
]
