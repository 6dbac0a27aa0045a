from django.urls import path

from webapp.views import accounts, changes, home, people, single_sign_on, tokens

urlpatterns = [
    path("", home.home, name="home"),
    path("healthz", home.health, name="health"),
    path("sign-in/", accounts.sign_in, name="sign_in"),
    path("sign-in/<slug:token>/", accounts.sign_in_link, name="sign_in_link"),
    path("sign-out/", accounts.sign_out, name="sign_out"),
    path("join/<slug:token>/", accounts.join, name="join"),
    path("reset/<slug:token>/", accounts.reset_password, name="reset_password"),
    path("sign-on/", single_sign_on.begin, name="single_sign_on"),
    path("sign-on/return/", single_sign_on.finish, name="single_sign_on_return"),
    path("account/sign-on/disconnect/", single_sign_on.disconnect, name="disconnect_single_sign_on"),
    path("account/", accounts.account, name="account"),
    path("account/tokens/<int:pk>/revoke/", tokens.revoke_own, name="revoke_token"),
    path("account/api/", tokens.reference, name="api_reference"),
    path("people/tokens/", tokens.everyones, name="all_tokens"),
    path("people/tokens/<int:pk>/revoke/", tokens.revoke_anyones, name="revoke_anyones_token"),
    path("people/", people.people, name="people"),
    path("people/<int:user_id>/access/", people.change_access, name="change_access"),
    path("people/<int:user_id>/reset/", people.make_reset_link, name="make_reset_link"),
    path("people/changes/", changes.changes, name="changes"),
    path("people/invitations/<int:invitation_id>/revoke/", people.revoke_invitation, name="revoke_invitation"),
]
