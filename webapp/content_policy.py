"""What a browser may load and run for our pages. Text that escaped as markup could still run nothing."""

from base64 import b64encode
from hashlib import sha256

from csp.constants import NONE, SELF

PAGE_POLICY = {
    "DIRECTIVES": {
        "default-src": [NONE],
        "script-src": [SELF],
        "style-src": [SELF],
        "img-src": [SELF],
        "font-src": [SELF],
        "connect-src": [SELF],  # Which covers WebSockets to the same host and port.
        "form-action": [SELF],  # Chromium also holds a form's redirect to this, so leave the site by a link.
        "base-uri": [NONE],
        "frame-ancestors": [NONE],
    }
}
# Swagger UI's stylesheet has its icons inside it.
API_REFERENCE_ADDITIONS = {"img-src": ["data:"]}


def lone_file_policy(stylesheet: str) -> str:
    """For a file that holds this one stylesheet and loads nothing. A <meta> can carry all of it."""
    digest = b64encode(sha256(stylesheet.encode()).digest()).decode()
    return f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
