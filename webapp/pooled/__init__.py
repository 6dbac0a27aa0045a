"""The web process's PostgreSQL backend. Each request has a new thread, and so would open a new connection."""

from django.db import DEFAULT_DB_ALIAS, connections

# Requests beyond that many wait their turn, which keeps a web process well within PostgreSQL's usual limit of 100.
_POOL = {"min_size": 2, "max_size": 32, "timeout": 20}


def share_connections() -> None:
    """Call it before serving. Other processes' threads last, so they keep a connection each."""
    database = connections[DEFAULT_DB_ALIAS]
    if database.vendor != "postgresql":
        return
    database.close()
    del connections[DEFAULT_DB_ALIAS]
    options = {"pool": _POOL} | database.settings_dict["OPTIONS"]
    connections.settings[DEFAULT_DB_ALIAS].update(ENGINE=__name__, OPTIONS=options, CONN_MAX_AGE=0)
