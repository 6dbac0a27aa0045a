from django.urls import path

from webapp.views import methods

urlpatterns = [
    path("methods/", methods.catalogue, name="methods"),
    path("methods/<slug:method>/example/", methods.example, name="method_example"),
    path("slots/<slug:slot>/fields/", methods.method_fields, name="method_fields"),
]
