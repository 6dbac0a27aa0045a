from django.urls import path

from webapp.views import accounts, home, people, tokens

urlpatterns = [
    path("", home.home, name="home"),
    path("healthz", home.health, name="health"),
    path("sign-in/", accounts.sign_in, name="sign_in"),
    path("sign-in/<slug:token>/", accounts.sign_in_link, name="sign_in_link"),
    path("sign-out/", accounts.sign_out, name="sign_out"),
    path("join/<slug:token>/", accounts.join, name="join"),
    path("account/", accounts.account, name="account"),
    path("account/tokens/<int:pk>/revoke/", tokens.revoke_own, name="revoke_token"),
    path("account/api/", tokens.reference, name="api_reference"),
    path("people/tokens/", tokens.everyones, name="all_tokens"),
    path("people/tokens/<int:pk>/revoke/", tokens.revoke_anyones, name="revoke_anyones_token"),
    path("people/", people.people, name="people"),
    path("people/<int:user_id>/access/", people.change_access, name="change_access"),
    path("people/invitations/<int:invitation_id>/revoke/", people.revoke_invitation, name="revoke_invitation"),
]
