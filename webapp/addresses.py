"""Where a request came from, and where the site is reached."""

import ipaddress

from django.conf import settings
from django.http import HttpRequest


def client_address(request: HttpRequest) -> str:
    """The server has already put a trusted proxy's X-Forwarded-For here."""
    return request.META.get("REMOTE_ADDR", "")[:45]


def network_of(host: str) -> str:
    """One device can take any of the IPv6 addresses in its /64."""
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


def public_link(request: HttpRequest, path: str) -> str:
    return settings.ENV.site + path if settings.ENV.site else request.build_absolute_uri(path)
