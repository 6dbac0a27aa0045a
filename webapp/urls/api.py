from django.urls import path

from webapp.api import schema

# The API's other routes are in `webapp.api.urls`, which only a request with a token reaches.
urlpatterns = [path("api/v1/openapi.json", schema.openapi, name="api_schema")]
