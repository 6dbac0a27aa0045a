from django.urls import path

from webapp.views import workers

urlpatterns = [
    path("workers/", workers.workers, name="workers"),
    path("runs/<int:pk>/priority/", workers.prioritise, name="prioritise_run"),
    path("runs/<int:pk>/log/<int:attempt>/<int:node>/", workers.download_node_log, name="download_node_log"),
]
