"""Lists come a page at a time. Unless they say otherwise the oldest is first, so new rows never shift a page."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

from django.db.models import QuerySet
from django.http import HttpRequest
from pydantic import BaseModel, Field

from webapp.api.parts import Sent, address_of

Listed = TypeVar("Listed")

LARGEST_PAGE = 500


class Paging(Sent):
    limit: int = Field(100, ge=1, le=LARGEST_PAGE)
    offset: int = Field(0, ge=0, lt=2**31)


class Page(BaseModel, Generic[Listed]):
    items: list[Listed]
    count: int = Field(description="On all pages.")
    next: str | None = Field(description="The address of the next page, if there is one.")


def page_of(
    request: HttpRequest,
    rows: QuerySet[Any] | Sequence[Any],
    paging: Paging,
    shown: Callable[[Any], Iterable[Any]] = list,
) -> dict[str, Any]:
    """`shown` turns one page's rows into its items."""
    count = rows.count() if isinstance(rows, QuerySet) else len(rows)
    end = paging.offset + paging.limit
    following = request.GET.copy()
    following["offset"] = str(end)
    return {
        "items": list(shown(rows[paging.offset : end])),
        "count": count,
        "next": address_of(request, f"{request.path}?{following.urlencode()}") if end < count else None,
    }
