from django.urls import path

from webapp.views import pipelines

urlpatterns = [
    path("pipelines/", pipelines.pipelines, name="pipelines"),
    path("pipelines/<int:pk>/", pipelines.pipeline, name="pipeline"),
    path("pipelines/<int:pk>/stages/<int:stage_id>/", pipelines.stage, name="stage"),
]
