from django.urls import path

from webapp.models import Export, HubPush
from webapp.views import exports, storage

_CHECKPOINT = "runs/<int:pk>/checkpoints/<int:step>"

urlpatterns = [
    path("runs/<int:pk>/weights/", exports.weights, name="run_weights"),
    path("runs/<int:pk>/checkpoints/", exports.checkpoints, name="run_checkpoints"),
    path(f"{_CHECKPOINT}/pin/", exports.pin, {"pinned": True}, name="pin_checkpoint"),
    path(f"{_CHECKPOINT}/unpin/", exports.pin, {"pinned": False}, name="unpin_checkpoint"),
    path(f"{_CHECKPOINT}/delete/", exports.remove_checkpoint, name="delete_checkpoint"),
    path("exports/<int:pk>/", exports.status, name="export_status"),
    path("exports/<int:pk>/download/", exports.download, name="download_export"),
    path("exports/<int:pk>/retry/", exports.retry, name="retry_export"),
    path("exports/<int:pk>/cancel/", exports.cancel, {"model": Export}, name="cancel_export"),
    path("exports/<int:pk>/delete/", exports.remove, name="delete_export"),
    path("exports/<int:pk>/push/", exports.push, name="push_export"),
    path("pushes/<int:pk>/cancel/", exports.cancel, {"model": HubPush}, name="cancel_push"),
    path("storage/", storage.storage, name="storage"),
]
