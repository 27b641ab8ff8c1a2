import re
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from spangate_core.config import Config
from spangate_core.errors import ConfigError
from spangate_core.redact import key_fingerprint, load_key


@pytest.fixture
def config(tmp_path):
    return Config(data_dir=tmp_path / "data")


def test_a_key_is_generated_once_for_its_owner_alone(config):
    key = load_key(config, {})
    assert re.fullmatch(rb"[0-9a-f]{64}", key)
    assert load_key(config, {"SPANGATE_REDACTION_KEY": ""}) == key
    (path,) = config.data_dir.iterdir()
    assert (path.name, stat.S_IMODE(path.stat().st_mode)) == ("redaction.key", 0o600)
    assert stat.S_IMODE(config.data_dir.stat().st_mode) == 0o700


def test_racing_starts_agree(config):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: load_key(config, {}), range(8)))) == 1


def test_the_environment_wins_and_nothing_is_written(config):
    assert load_key(config, {"SPANGATE_REDACTION_KEY": "k" * 16 + "\n"}) == b"k" * 16
    assert not config.data_dir.exists()


def test_a_shared_store_needs_a_given_key(config):
    with pytest.raises(ConfigError, match="SPANGATE_REDACTION_KEY is not set"):
        load_key(config.model_copy(update={"store": "postgresql://db/spangate"}), {})


def test_a_short_key_is_refused(config):
    with pytest.raises(ConfigError, match=r"^SPANGATE_REDACTION_KEY: a key under 16"):
        load_key(config, {"SPANGATE_REDACTION_KEY": "k" * 15})


def test_an_emptied_key_file_is_not_replaced(config):
    config.data_dir.mkdir()
    (config.data_dir / "redaction.key").touch()
    with pytest.raises(ConfigError, match=r"redaction\.key: a key under 16"):
        load_key(config, {})


def test_an_unusable_data_dir_is_named(config):
    config.data_dir.touch()
    with pytest.raises(ConfigError, match=r"redaction\.key: .* Check data_dir\.$"):
        load_key(config, {})


def test_the_fingerprint_is_pinned():
    assert key_fingerprint(b"k" * 32) == "fa506d822503e934"


def test_a_link_to_no_key_is_named(config):
    config.data_dir.mkdir()
    (config.data_dir / "redaction.key").symlink_to("unmounted")
    with pytest.raises(ConfigError, match=r"redaction\.key: No such file"):
        load_key(config, {})
