from typing import Any, cast

from django import forms
from django.contrib.auth import forms as auth_forms
from django.contrib.auth import password_validation
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.http import HttpRequest, QueryDict

from webapp.actions.password_tries import Throttled, counted_try
from webapp.addresses import client_address
from webapp.forms.base import Form
from webapp.models import Role, User


def _password(label: str, autocomplete: str, help_text: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, help_text=help_text, strip=False, widget=widget)


class SignInForm(auth_forms.AuthenticationForm):
    error_messages = auth_forms.AuthenticationForm.error_messages | {
        "invalid_login": "That username and password do not match an account."
    }
    is_throttled = False

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        try:
            with counted_try(self.cleaned_data["username"], client_address(cast("HttpRequest", self.request))):
                return super().clean()
        except Throttled as refusal:
            self.is_throttled = True
            raise forms.ValidationError(refusal.message) from None


class NewPasswordForm(Form):
    password = _password("New password", "new-password", "At least 10 characters.")
    repeated = _password("New password again", "new-password")

    def owner(self) -> User:
        raise NotImplementedError

    def clean(self) -> None:
        if password := self.cleaned_data.get("password"):
            try:
                password_validation.validate_password(password, self.owner())
            except forms.ValidationError as invalid:
                self.add_error("password", invalid)
            if self.cleaned_data.get("repeated", password) != password:
                self.add_error("repeated", "The two passwords differ.")


class JoinForm(NewPasswordForm):
    field_order = ["username"]

    username = auth_forms.UsernameField(max_length=150, validators=[UnicodeUsernameValidator()])

    def owner(self) -> User:
        return User(username=self.cleaned_data.get("username", ""))


class PasswordForm(NewPasswordForm):
    field_order = ["current"]

    current = _password("Current password", "current-password")

    def __init__(self, user: User, data: QueryDict | None, *, knows_current: bool, address: str = "") -> None:
        super().__init__(data)
        self._user, self._address = user, address
        if not knows_current:
            del self.fields["current"]

    def owner(self) -> User:
        return self._user

    def clean_current(self) -> Any:
        try:
            with counted_try(self._user.username, self._address):
                if not self._user.check_password(self.cleaned_data["current"]):
                    raise forms.ValidationError("That is not your current password.")
        except Throttled as refusal:
            raise forms.ValidationError(refusal.message) from None
        return self.cleaned_data["current"]


class InviteForm(Form):
    note = forms.CharField(label="Who it is for", help_text="Only admins see this.", max_length=120, required=False)
    role = forms.ChoiceField(choices=Role.choices, initial=Role.RESEARCHER)


class AccessForm(Form):
    role = forms.ChoiceField(choices=Role.choices)
    is_active = forms.BooleanField(required=False)
