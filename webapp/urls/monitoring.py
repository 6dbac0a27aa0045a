from django.urls import path

from webapp.views import monitoring

urlpatterns = [
    path("readyz", monitoring.ready, name="readiness"),
    path("metrics", monitoring.metrics, name="metrics"),
]
