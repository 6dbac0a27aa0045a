import json
import re
import uuid
from collections import defaultdict
from datetime import timedelta

import jsonschema
import pytest
from django.test import Client
from django.utils import timezone
from ninja import NinjaAPI
from ninja.openapi.schema import OpenAPISchema
from ninja.testing import TestClient

from tests.support import records
from tests.support.api import Api
from webapp.actions.accounts import change_access
from webapp.api.routing import RuledRouter
from webapp.models import ApiToken, Role

pytestmark = pytest.mark.django_db

EVERYONE, RESEARCHERS = {"admin", "researcher", "expert"}, {"admin", "researcher"}
# By the first part of the path, as the pages have it. A subject that is missing here fails the walk.
ROLES = dict.fromkeys(["me", "review"], EVERYONE) | dict.fromkeys(
    [
        *("datasets", "dataset-versions", "dataset-imports", "rubrics", "rubric-versions", "rewards"),
        *("reward-versions", "endpoints", "runs", "evaluations", "comparison", "exports", "queues", "items"),
        *("labels", "label-imports", "workers"),
    ],
    RESEARCHERS,
)


@pytest.fixture
def schema(client):
    return client.get("/api/v1/openapi.json").json()


def operations(schema):
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            formats = {each["name"]: each["schema"].get("format") for each in operation["parameters"]}
            samples = {name: uuid.uuid4() if kind == "uuid" else 999_999 for name, kind in formats.items()}
            yield method.upper(), path.format(**samples), operation


def assert_challenged(response, what):
    assert response.status_code == 401, what
    assert response["WWW-Authenticate"].startswith("Bearer "), what
    assert set(response.json()) == {"message", "field"}, what


@pytest.mark.parametrize("role", Role.values)
def test_every_operation_admits_only_its_roles(schema, role):
    api = Api.of(role)
    walked = set()
    for method, path, operation in operations(schema):
        walked.add(subject := path.split("/")[3])
        assert set(operation["x-roles"]) == ROLES[subject], f"{method} {path} declares another rule, or none"
        response = api.client.generic(method, path, "{}", "application/json")
        assert response.status_code in ((200, 404, 422) if role in ROLES[subject] else (403,)), (method, path)
        assert b"no such route" not in response.content, path
    assert walked == set(ROLES)


def revoked(api):
    api.user.tokens.all().delete()


def expired(api):
    api.user.tokens.update(expires_at=timezone.now() - timedelta(seconds=1))


def disabled(api):
    records.make_user("another", Role.ADMIN)
    change_access(api.user, Role.ADMIN, is_active=False)


def absent(api):
    api.client = Client()


def only_a_session(api):
    api.client = Client()
    api.client.force_login(api.user)


@pytest.mark.parametrize("spoil", [absent, only_a_session, revoked, expired, disabled])
def test_every_operation_needs_a_token_that_works(schema, spoil):
    api = Api.of(Role.ADMIN)
    assert api.get("/me") == {"username": "admin", "role": "admin"}
    spoil(api)
    for method, path, operation in operations(schema):
        assert operation["security"], path
        assert_challenged(api.client.generic(method, path, "{}", "application/json"), (method, path))


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("GET", "", ""),
        ("GET", "docs", ""),
        ("GET", "runs/", ""),
        ("GET", "runs/twelve", ""),
        ("DELETE", "runs", ""),
        ("OPTIONS", "runs", ""),
        ("POST", "runs", "{not json"),
        ("POST", "openapi.json", ""),
    ],
)
def test_nothing_else_is_answered_without_a_token(method, path, body):
    response = Client(enforce_csrf_checks=True).generic(method, f"/api/v1/{path}", body, "application/json")
    assert_challenged(response, path)


def test_a_token_counts_only_as_a_bearers_and_only_in_the_api(client):
    api = Api.of()
    for header in (
        api.token,
        f"Basic {api.token}",
        "Bearer",
        "Bearer é",
        f"Bearer {ApiToken.objects.get().token_hash}",
    ):
        assert_challenged(client.get("/api/v1/me", headers={"Authorization": header}), header)
    assert api.client.get("/runs/")["Location"].startswith("/sign-in/")


def test_a_token_has_its_owners_role_as_it_is_now():
    api = Api.of()
    api.get("/runs")
    change_access(api.user, Role.EXPERT, is_active=True)
    api.call("GET", "/runs", status=403)


def test_an_operation_with_no_rule_is_closed_even_to_an_admin():
    router = RuledRouter()

    @router.get("/forgotten")
    def forgotten(request):
        return {}

    NinjaAPI(urls_namespace="forgotten").add_router("", router)
    admin = records.make_user("admin", Role.ADMIN)
    assert TestClient(router).get("/forgotten", user=admin, headers={"Authorization": "Bearer x"}).status_code == 403


def test_the_schema_is_whole_and_lists_every_route(schema):
    from webapp.api.root import api

    named = schema["components"]["schemas"]
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(schema))) <= set(named)
    for name in ("RunIn", "RunSettings", "RewardIn", "EvaluationSettings", "TaskOut"):
        jsonschema.Draft202012Validator.check_schema(named[name])
    ids = [operation["operationId"] for _, _, operation in operations(schema)]
    assert len(ids) == len(set(ids))
    routes = {"/api/v1/" + re.sub(r"<\w+:(\w+)>", r"{\1}", str(route.pattern)) for route in api.urls[0]}
    assert routes - {"/api/v1/"} == set(schema["paths"])

    launch = {"dataset_version_id": 1, "settings": {"model": "some/model", "objective": {"kind": "sft"}}}
    jsonschema.validate(launch, {"$ref": "#/components/schemas/RunIn", "components": schema["components"]})


def test_no_two_classes_share_a_name_in_the_schema(monkeypatch):
    """Ninja would keep one of them, and say nothing."""
    from webapp.api.root import api

    shapes = defaultdict(set)

    def note(_schema, definitions):
        for name, definition in definitions.items():
            shapes[name].add(frozenset(definition.get("properties", ())))

    monkeypatch.setattr(OpenAPISchema, "add_schema_definitions", note)
    api.get_openapi_schema(path_prefix="/")
    assert "Length" in shapes
    assert [name for name, found in shapes.items() if len(found) > 1] == []


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("GET", "", "", 404, "no such route"),
        ("GET", "runs/", "", 404, "no such route"),
        ("GET", "runs/7", "", 404, "There is no run 7."),
        ("GET", f"evaluations/{10**30}", "", 422, "id: Must be less than"),
        ("DELETE", "runs", "", 405, "does not take that method"),
        ("POST", "runs", "{not json", 400, "not valid JSON: Expecting property name"),
        ("POST", "runs", '{"name": NaN}', 400, "NaN is not a number"),
        ("POST", "datasets", '{"rows": [{"weight": 1e999}]}', 400, "1e999 is too large"),
        ("POST", "runs", "[" * 100_000, 400, "nested too deeply"),
        ("POST", "runs", "[]", 422, "The body: Must be a JSON object."),
        ("POST", "runs", "", 422, "The body: This is required."),
        ("POST", "datasets", " " * 3_000_000, 413, "as a file"),
        ("GET", "runs?limit=501", "", 422, "limit: Must be at most 500."),
        ("GET", "runs?stat=failed", "", 422, "Did you mean “state”?"),
        ("GET", "comparison?first=1&second=x", "", 422, "1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_every_error_has_one_shape_and_names_its_cause(method, path, body, status, cause):
    response = Api.of().client.generic(method, f"/api/v1/{path}", body, "application/json")
    assert (response.status_code, set(response.json())) == (status, {"message", "field"})
    assert cause in response.json()["message"]


def test_a_failure_is_json_too_and_gives_nothing_away(monkeypatch):
    monkeypatch.setattr("webapp.api.runs.run_list", lambda **_: 1 / 0)
    api = Api.of()
    api.client.raise_request_exception = False
    assert api.call("GET", "/runs", status=500) == {
        "message": "The server failed. Its log has the cause.",
        "field": None,
    }
