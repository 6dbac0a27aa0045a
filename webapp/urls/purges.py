from django.urls import path

from webapp.views import purges

urlpatterns = [
    path("purges/new/<int:version_id>/", purges.new_purge, name="purge_dataset"),
    path("purges/new/<int:version_id>/<slug:split>/<int:place>/", purges.new_purge, name="purge_example"),
    path("purges/<int:pk>/", purges.purge, name="purge"),
]
