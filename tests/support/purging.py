"""Purging through the pages, and searching everything that is stored for what should have gone."""

import gzip
import html
import re
import shutil
import subprocess
import zipfile
from collections import Counter

from django.conf import settings
from django.db import connection

from tests.support.errands import run_errands
from tests.support.pages import downloaded
from webapp.models import Purge

_WALKED = ("/runs/", "/datasets/", "/queues/", "/rewards/", "/evaluations/", "/pipelines/", "/review/", "/purges/")


def prepared(admin, version, split=None, position=None):
    """The purge, once a worker has found what would go."""
    example = "" if split is None else f"{split}/{position + 1}/"
    admin.post(f"/purges/new/{version.pk}/{example}")
    run_errands()
    return Purge.objects.first()


def confirm(admin, purge):
    what = "everything" if purge.position is None else f"example {purge.position + 1}"
    return admin.post(purge.get_absolute_url(), {"words": f"purge {what} for good"}, follow=True)


def purged(admin, *what):
    purge = prepared(admin, *what)
    confirm(admin, purge)
    run_errands()
    purge = Purge.objects.get(pk=purge.pk)
    assert purge.finished_at, purge.errand.error
    return purge


def tables_with(marker):
    found = set()
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            if marker.lower() in repr(cursor.fetchall()).lower():
                found.add(table.removeprefix("webapp_"))
    return found


def files_with(marker, folder=None):
    """Their names, with numbers and keys made alike. Under SQLite, the database's own files are among them."""
    folder = folder or settings.ENV.home
    return {
        re.sub(r"[0-9a-f]{16,}|(?<!sqlite)\d+", "N", path.relative_to(folder).as_posix())
        for path in folder.rglob("*")
        if path.is_file() and marker.lower().encode() in _content(path).lower()
    }


def clear_home():
    """Earlier tests' folders, which a purge would take time to search."""
    for name in ("runs", "datasets", "uploads"):
        shutil.rmtree(settings.ENV.home / name, ignore_errors=True)


def _content(path):
    # Closing any descriptor of a database drops this process's locks on it, so another process reads those.
    content = subprocess.check_output(["cat", path]) if ".sqlite3" in path.name else path.read_bytes()
    if content.startswith(b"\x1f\x8b"):
        return gzip.decompress(content)
    if content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(path) as archive:
            return content + b"".join(map(archive.read, archive.namelist()))
    return content


def broken_pages(client, *starts, most=400):
    """Follows links from these pages. Returns those that do not open, and how many did."""
    waiting, seen, kinds, broken = list(starts), set(starts), Counter(), {}
    while waiting and len(seen) - len(waiting) < most:
        response = client.get(path := waiting.pop(0), follow=True)
        if response.status_code != 200:
            broken[path] = response.status_code
        elif response.streaming:
            downloaded(response) if response.is_async else b"".join(response.streaming_content)
        else:
            for link in map(html.unescape, re.findall(r'<a [^>]*href="(/[^"#]*)', response.text)):
                kind = re.sub(r"(?<=[a-z]/)\d+(?=/$)|=[^&]*", "N", link) if link.count("/") > 3 or "?" in link else link
                if link not in seen and link.startswith(_WALKED) and kinds[kind] < 2:
                    seen.add(link)
                    kinds[kind] += 1
                    waiting.append(link)
    return broken, len(seen) - len(waiting)
