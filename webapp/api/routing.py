"""Every operation declares its rule with `@allow`, as a view does. One that does not is closed to everyone."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest
from ninja import Router
from ninja.errors import AuthorizationError
from ninja.security import HttpBearer

from rewards.refusals import Refusal, suggestion
from webapp.access import role_of

_ERROR = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
_ERRORS = {
    401: "There is no token, or it does not work.",
    403: "The token's owner has another role.",
    "default": "Any other error.",
}


class Token(HttpBearer):
    """The middleware has checked the token. This checks its owner's role, before any parameter is read."""

    def __init__(self, roles: frozenset[str]) -> None:
        super().__init__()
        self.roles = roles

    def authenticate(self, request: HttpRequest, token: str) -> Any:
        if (role := role_of(request.user)) not in self.roles:
            raise AuthorizationError(message=f"The role of {role} may not do this.")
        return request.user


class RuledRouter(Router):
    def add_api_operation(self, path: str, methods: list[str], view_func: Callable[..., Any], **options: Any) -> None:
        roles: frozenset[str] = getattr(view_func, "allowed_roles", frozenset())
        extra = options.get("openapi_extra") or {}
        errors = {status: {"description": meaning, "content": _ERROR} for status, meaning in _ERRORS.items()}
        options |= {
            "auth": Token(roles),
            "operation_id": view_func.__name__,
            "summary": view_func.__name__.replace("_", " ").capitalize(),
            "openapi_extra": extra | {"x-roles": sorted(roles), "responses": extra.get("responses", {}) | errors},
        }
        super().add_api_operation(path, methods, _refusing_unknown_names(view_func), **options)


def _refusing_unknown_names(view: Callable[..., Any]) -> Callable[..., Any]:
    """Ninja ignores them, so a misspelt filter would quietly list everything."""

    @wraps(view)
    def checked(request: HttpRequest, **arguments: Any) -> Any:
        known = [
            name
            for model in checked._ninja_operation.models  # type: ignore[attr-defined]
            if model.__ninja_param_source__ not in ("path", "header")
            for name in getattr(model, "__ninja_flatten_map__", None) or model.model_fields
        ]
        # `curl -d` calls JSON a form, so only a form with files is taken for one.
        for name in (*request.GET, *(request.POST if request.FILES else ()), *request.FILES):
            if name not in known:
                raise Refusal(f"There is no parameter “{name}”.{suggestion(name, known)}", name)
        return view(request, **arguments)

    return checked


def returns_file(media_type: str) -> dict[str, Any]:
    """The `openapi_extra` of an operation that answers with something other than JSON."""
    return {"responses": {200: {"content": {media_type: {}}}}}
