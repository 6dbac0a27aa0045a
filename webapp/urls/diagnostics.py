from django.urls import path

from webapp.forms.diagnostics import BlindSpotForm, GeometryForm
from webapp.views import diagnostics

urlpatterns = [
    path(
        "methods/blind-spot/new/",
        diagnostics.launch,
        {"form_class": BlindSpotForm, "method": "blind-spot-probe"},
        name="new_blind_spot_probe",
    ),
    path(
        "methods/weight-geometry/new/",
        diagnostics.launch,
        {"form_class": GeometryForm, "method": "weight-geometry"},
        name="new_weight_geometry",
    ),
    path("runs/<int:pk>/findings/", diagnostics.findings, name="findings"),
    path("runs/<int:pk>/findings.json", diagnostics.download, name="download_findings"),
]
