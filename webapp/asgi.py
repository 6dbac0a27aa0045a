import os

from channels.routing import ProtocolTypeRouter, URLRouter
from channels.sessions import CookieMiddleware
from django.core.asgi import get_asgi_application
from django.urls import path

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "webapp.settings")
_pages = get_asgi_application()

# These import models, which Django allows only once it is set up.
from webapp.admission.gate import Gate  # noqa: E402
from webapp.consumers import ChatConsumer, RunConsumer  # noqa: E402

sockets = URLRouter(
    [path("ws/runs/<int:run_id>/", RunConsumer.as_asgi()), path("ws/chats/<int:chat_id>/", ChatConsumer.as_asgi())]
)
application = Gate(ProtocolTypeRouter({"http": _pages, "websocket": CookieMiddleware(sockets)}))
