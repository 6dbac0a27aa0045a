"""Keeps the home's files in the store that GRADELOOP_ARTEFACT_URL names. With none named, all of this does nothing.

Each function takes paths in this process's own home, of files or of folders, whether or not the home has them.

    publish(path)   once it is written, and before the database speaks of it
    fetch(path)     before it is read
    remove(path)    when it is deleted: the store and every other home then lose it too
    rewrite(path)   once something has been cut out of it, so that no home keeps the earlier version
"""

from webapp.artefacts.fetching import fetch
from webapp.artefacts.index import exists, files_under
from webapp.artefacts.publishing import publish
from webapp.artefacts.removal import remove, rewrite, sweep, withdraw
from webapp.artefacts.store import StoreError, has_store

__all__ = [
    "StoreError",
    "exists",
    "fetch",
    "files_under",
    "has_store",
    "publish",
    "remove",
    "rewrite",
    "sweep",
    "withdraw",
]
