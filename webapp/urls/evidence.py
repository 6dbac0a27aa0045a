from django.urls import path

from webapp.views import evidence

urlpatterns = [
    path("runs/<int:pk>/evidence/", evidence.report, name="run_evidence"),
    path("runs/<int:pk>/model-card/", evidence.card, name="run_model_card"),
]
