from django.urls import path

from webapp.views import integrations

urlpatterns = [
    path("integrations/", integrations.integrations, name="integrations"),
    path("integrations/test/", integrations.send_test, name="test_webhook"),
]
