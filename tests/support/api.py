"""Calls the JSON API as a script would: with a token, no cookie, and the checks against forgery on."""

import json
import uuid

from django.test import Client

from tests.support import records
from webapp.actions.tokens import issue_token
from webapp.models import Role


class Api:
    def __init__(self, user):
        self.user, self.token = user, issue_token(user, uuid.uuid4().hex)
        self.client = Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {self.token}"})

    @classmethod
    def of(cls, role=Role.RESEARCHER, username=None):
        return cls(records.make_user(username or role, role))

    def send(self, method, path, body=None, **options):
        content = "" if body is None else json.dumps(body)
        return self.client.generic(method, f"/api/v1{path}", content, "application/json", **options)

    def call(self, method, path, body=None, status=200, **options):
        response = self.send(method, path, body, **options)
        assert response.status_code == status, response.content
        return response.json() if response.content else None

    def get(self, path, **query):
        return self.call("GET", path, query_params=query)

    def items(self, path, **query):
        return self.get(path, **query)["items"]

    def create(self, path, body, **options):
        return self.call("POST", path, body, 201, **options)

    def upload(self, path, status=202, **parts):
        response = self.client.post(f"/api/v1{path}", parts)
        assert response.status_code == status, response.content
        return response.json()

    def refused(self, method, path, body=None, **options):
        """The field and the message."""
        error = self.call(method, path, body, 422, **options)
        assert set(error) == {"field", "message"}
        return error["field"], error["message"]
