from django.urls import path

from webapp.views import sweeps

urlpatterns = [
    path("runs/sweeps/", sweeps.sweeps, name="sweeps"),
    path("runs/sweeps/new/", sweeps.new, name="new_sweep"),
    path("runs/sweeps/new/preview/", sweeps.preview, name="preview_sweep"),
    path("runs/sweeps/<int:pk>/", sweeps.sweep, name="sweep"),
    path("runs/sweeps/<int:pk>/stop/", sweeps.stop, name="stop_sweep"),
    path("runs/sweeps/<int:pk>/resume/", sweeps.resume, name="resume_sweep"),
    path("runs/sweeps/<int:pk>/archive/", sweeps.archive, name="archive_sweep"),
]
