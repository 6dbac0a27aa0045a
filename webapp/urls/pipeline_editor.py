from django.urls import path

from webapp.views import pipeline_editor as editor

urlpatterns = [
    path("pipelines/new/", editor.new, name="pipeline_new"),
    path("pipelines/import/", editor.import_pipeline, name="pipeline_import"),
    path("pipelines/<int:pk>/edit/", editor.edit, name="pipeline_edit"),
    path("pipelines/<int:pk>/PIPELINE.toml", editor.export, {"with_data": False}, name="pipeline_export"),
    path("pipelines/<int:pk>/pipeline.zip", editor.export, {"with_data": True}, name="pipeline_export_with_data"),
]
