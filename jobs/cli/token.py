import argparse
import secrets

from jobs.cli.startup import set_up
from rewards.refusals import Refusal, suggestion


def run(arguments: argparse.Namespace) -> int:
    set_up()
    from webapp.actions.accounts import admin_without_password
    from webapp.actions.tokens import issue_token
    from webapp.models import User

    if not User.objects.exists():  # So that a new installation can be scripted before anyone has signed in.
        admin_without_password()
    active = User.objects.filter(is_active=True)
    user = active.filter(username__iexact=arguments.username).first()
    if user is None:
        names = active.values_list("username", flat=True)
        raise Refusal(
            f"There is no active account named “{arguments.username}”.{suggestion(arguments.username, names)}"
        )
    print(issue_token(user, arguments.name or f"Command line {secrets.token_hex(3)}", arguments.days))
    return 0
