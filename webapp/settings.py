"""Django's settings, derived from the environment. `DATABASE_URL` and `BROKER_URL` choose the stack."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url

from rewards.redaction import remember_secret
from webapp.content_policy import PAGE_POLICY
from webapp.env import Environment
from webapp.https import https_settings
from webapp.monitoring.logs import logging_configuration

ENV = Environment()

# A wheel carries templates/ and static/ inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).parent
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

DEBUG = ENV.debug
SECRET_KEY = ENV.signing_key()
remember_secret(SECRET_KEY)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *ENV.allowed_hosts]
if ENV.public_url:
    ALLOWED_HOSTS.append(urlsplit(ENV.public_url).hostname or "")
    CSRF_TRUSTED_ORIGINS = [ENV.site]
globals().update(https_settings(ENV))
# Browsers share cookies between ports, so Django's usual names would clash with other apps on localhost.
SESSION_COOKIE_NAME = "gradeloop_session"
CSRF_COOKIE_NAME = "gradeloop_csrf"

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_filters",
    "django_htmx",
    "ninja",
    "webapp",
]
MIDDLEWARE = [
    "webapp.https.SchemeMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "webapp.monitoring.traffic.TrafficMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "webapp.api.gate.TokenMiddleware",
    "webapp.change_log.middleware.ChangeLogMiddleware",
    "webapp.access.AccessMiddleware",
    "webapp.artefacts.middleware.StoreErrorMiddleware",
]
CONTENT_SECURITY_POLICY = PAGE_POLICY
ROOT_URLCONF = "webapp.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["webapp.templatetags.display", "django.contrib.humanize.templatetags.humanize"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
SERVESTATIC_USE_FINDERS = True

DATABASES: dict[str, Any] = {
    "default": dj_database_url.parse(ENV.database_url)
    if ENV.database_url
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": ENV.folder(".") / "gradeloop.sqlite3"}
}
if "sqlite" in DATABASES["default"]["ENGINE"]:
    # A deferred transaction that later writes fails at once when another is writing; an immediate one waits its turn.
    DATABASES["default"]["OPTIONS"] = {
        "timeout": 20,
        "transaction_mode": "IMMEDIATE",
        "init_command": "PRAGMA journal_mode=WAL",
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# The rubric editor sends some twenty fields for each of up to 500 criteria.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000

# Without Redis there is no layer, and live pages rely on polling the database alone.
CHANNEL_LAYERS = (
    {"default": {"BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer", "CONFIG": {"hosts": [ENV.broker_url]}}}
    if ENV.broker_url
    else {}
)

AUTH_USER_MODEL = "webapp.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
]
LOGIN_URL = "sign_in"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "sign_in"

TIME_ZONE = "UTC"
USE_I18N = False

LOGGING = logging_configuration(ENV.log_format)
DEFAULT_EXCEPTION_REPORTER = "webapp.error_reports.RedactedReporter"
