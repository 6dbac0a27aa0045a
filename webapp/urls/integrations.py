from django.urls import path

from webapp.views import integrations

urlpatterns = [
    path("people/integrations/", integrations.integrations, name="integrations"),
    path("people/integrations/test/", integrations.send_test, name="test_webhook"),
]
