import base64

import pytest

from spangate_core.config import Config
from spangate_core.config.settings import Settings
from spangate_core.errors import ConfigError
from spangate_core.net.access import API_ROLES, INGEST_ROLES, Role, Tokens, require_guarded

OLD, NEW = "o" * 16, "n" * 16


@pytest.mark.parametrize(
    ("authorization", "role"),
    [
        (f"Bearer {OLD}", Role.READ),
        (f"bearer {NEW}", Role.READ),
        (f"Basic {NEW}", None),
        (f"Bearer {NEW[:-1]}", None),
        (f"Bearer {OLD}, {NEW}", None),
        ("Bearer ", None),
        ("Bearer é", None),
        (None, None),
    ],
)
def test_only_a_whole_token_has_a_role(authorization, role):
    tokens = Tokens({"SPANGATE_READ_TOKEN": f"{OLD}, {NEW},\n", "SPANGATE_ADMIN_TOKEN": ""})
    assert tokens.role_of(authorization) is role


@pytest.mark.parametrize(
    ("credentials", "role"),
    [(f"public:{OLD}", Role.INGEST), (f"{OLD}:other", None), (OLD, None), (f"any:{NEW}", None)],
)
def test_a_basic_password_may_be_an_ingest_token_and_no_other(credentials, role):
    tokens = Tokens({"SPANGATE_INGEST_TOKEN": OLD, "SPANGATE_ADMIN_TOKEN": NEW})
    assert tokens.role_of(f"Basic {base64.b64encode(credentials.encode()).decode()}") is role
    assert tokens.role_of("Basic é") is None


@pytest.mark.parametrize(
    ("environment", "cause"),
    [
        ({"SPANGATE_LABEL_TOKEN": "short"}, "SPANGATE_LABEL_TOKEN: a token has at least 16"),
        ({"SPANGATE_INGEST_TOKEN": OLD, "SPANGATE_ADMIN_TOKEN": OLD}, "repeats SPANGATE_INGEST"),
    ],
)
def test_a_weak_or_shared_token_is_refused(environment, cause):
    with pytest.raises(ConfigError, match=cause):
        Tokens(environment)


@pytest.mark.parametrize(
    ("listener", "roles", "other"),
    [("otlp_grpc", INGEST_ROLES, Role.ADMIN), ("api", API_ROLES, Role.INGEST)],
)
def test_off_loopback_a_listener_needs_its_own_token_or_insecure(listener, roles, other):
    exposed = {"listen": {listener: "0.0.0.0:1"}}
    require_guarded(Settings(Config(**exposed, insecure=True)), listener, roles)
    require_guarded(Settings(Config(**exposed), {roles[0].variable: OLD}), listener, roles)
    with pytest.raises(ConfigError, match=rf"listen\.{listener}.*{roles[-1].variable}.*insecure"):
        require_guarded(Settings(Config(**exposed), {other.variable: OLD}), listener, roles)
