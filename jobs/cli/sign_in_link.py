import argparse

from django.urls import reverse

from jobs.cli.address import site_url
from jobs.cli.startup import set_up
from rewards.refusals import Refusal, suggestion


def run(arguments: argparse.Namespace) -> int:
    set_up()
    from webapp.actions.accounts import admin_without_password, issue_sign_in_link
    from webapp.actions.changes import record_change
    from webapp.models import Role, User

    active = User.objects.filter(is_active=True).order_by("pk")
    if arguments.username:
        user = active.filter(username__iexact=arguments.username).first()
    else:
        user = admin_without_password() or active.filter(role=Role.ADMIN).first()
    if user is None:
        names = active.values_list("username", flat=True)
        raise Refusal(
            f"There is no active account named “{arguments.username}”.{suggestion(arguments.username, names)}"
        )
    record_change(None, "Made a sign-in link", user.username)
    print(sign_in_url(site_url(arguments.host, arguments.port), issue_sign_in_link(user)))
    return 0


def sign_in_url(site: str, token: str) -> str:
    return site + reverse("sign_in_link", args=[token])
