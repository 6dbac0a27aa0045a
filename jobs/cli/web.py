import argparse
import gc
import socket
import threading

import uvicorn
from django.conf import settings
from django.urls import reverse

from jobs.cli.address import host_names, listen
from jobs.cli.service_log import with_service_log
from jobs.cli.startup import set_up
from webapp.monitoring.logs import activity
from webapp.pooled import share_connections
from workers.starting import loading_modules


@with_service_log
def run(arguments: argparse.Namespace) -> int:
    set_up()
    from webapp.artefacts.removal import sweep_until

    share_connections()
    threading.Thread(target=sweep_until, args=[threading.Event()], name="artefacts", daemon=True).start()
    settings.ALLOWED_HOSTS += host_names(arguments.host)
    # No access log: it would hold the tokens of sign-in links and invitations.
    config = uvicorn.Config(
        "webapp.asgi:application",
        lifespan="off",
        access_log=False,
        log_config=None,
        server_header=False,
        forwarded_allow_ips=settings.ENV.trusted_proxies,
        timeout_graceful_shutdown=3,
        ws_max_size=4096,
        ws_per_message_deflate=False,  # It would compress each change once for every open page.
    )
    listener = listen(arguments.host, arguments.port)
    # asyncio does not do this for a socket that it is given, and a body would wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    gc.collect()
    with loading_modules():  # Or each full collection would stall all requests to look through them again.
        reverse("home")  # Imports every view.
    activity.info("The web server is listening on %s, port %d.", *listener.getsockname()[:2])
    uvicorn.Server(config).run(sockets=[listener])
    return 0
