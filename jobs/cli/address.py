"""Where the web server listens, and what to call it."""

import errno
import socket

import psutil
from django.conf import settings

from rewards.refusals import Refusal

_EVERY_INTERFACE = ("0.0.0.0", "::")


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Refusal(f"Port {port} is in use. Stop what is using it, or try --port {port + 1}.") from None
        raise Refusal(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None


def host_names(host: str) -> list[str]:
    """The names that browsers may use for a server listening on `host`."""
    if host not in _EVERY_INTERFACE:
        return [_in_url(host)]
    addresses = [address for interface in psutil.net_if_addrs().values() for address in interface]
    own = [_in_url(entry.address) for entry in addresses if entry.family in (socket.AF_INET, socket.AF_INET6)]
    return [socket.gethostname(), f"{socket.gethostname()}.local", *own]


def site_url(host: str, port: int) -> str:
    name = "127.0.0.1" if host in _EVERY_INTERFACE else _in_url(host)
    return settings.ENV.site or f"http://{name}:{port}"


def _in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host
