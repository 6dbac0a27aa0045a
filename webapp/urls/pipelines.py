from django.urls import path

from webapp.views import pipelines

urlpatterns = [
    path("pipelines/", pipelines.pipelines, name="pipelines"),
    path("pipelines/<int:pk>/", pipelines.pipeline, name="pipeline"),
    path("pipelines/<int:pk>/stop/", pipelines.stop, name="stop_pipeline"),
    path("pipelines/<int:pk>/resume/", pipelines.resume, name="resume_pipeline"),
    path("pipelines/<int:pk>/archive/", pipelines.archive, name="archive_pipeline"),
    path("pipelines/<int:pk>/stages/<int:stage_id>/", pipelines.stage, name="stage"),
    path("pipelines/<int:pk>/stages/<int:stage_id>/go-on/", pipelines.go_on, name="go_on"),
]
