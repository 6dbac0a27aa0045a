"""Which environment variables hold secrets."""

import os
import re

# What only the web server and the workers' own processes need.
SERVER_SECRETS = frozenset(
    {
        "DATABASE_URL",
        "BROKER_URL",
        "PGPASSWORD",
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
        "GRADELOOP_SECRET_KEY",
        "GRADELOOP_WEBHOOK_URL",
        "GRADELOOP_METRICS_TOKEN",
        "GRADELOOP_OIDC_CLIENT_SECRET",
    }
)
_SECRET_WORD = re.compile(r"(?:^|_)(?:(?:API|ACCESS)?KEY|TOKEN|SECRET|CREDENTIALS?)(?:_|$)|PASSW(?:OR)?D")
_SWITCH = re.compile(r"\d{0,6}|true|false|yes|no|on|off", re.IGNORECASE)  # As in HF_HUB_DISABLE_IMPLICIT_TOKEN=1.


def holds_secret(name: str, value: str) -> bool:
    """Case counts for nothing, as it does when the settings are read."""
    return name.upper() in SERVER_SECRETS or bool(_SECRET_WORD.search(name.upper()) and not _SWITCH.fullmatch(value))


def environment_without_secrets() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not holds_secret(name, value)}
