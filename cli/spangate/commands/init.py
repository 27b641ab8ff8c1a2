"""``spangate init``."""

from importlib import resources
from pathlib import Path

from spangate_core.config import DEFAULT_FILE
from spangate_core.errors import ConfigError

_NEXT = """\
Wrote {path}. Next:

  1. Run `spangate serve{option}`.
  2. Start your application with the OpenTelemetry GenAI instrumentation and:
       OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4317   (4318 for http/protobuf)
       OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only
  3. See where the money goes with `spangate bill{option}`.
  4. Find out what could be cut with `spangate plan{option}`.

If nothing happens, `spangate doctor{option}` says why."""


def run(path: Path | None, *, force: bool) -> None:
    option, path = f" --config {path}" if path else "", path or DEFAULT_FILE
    template = resources.files(__package__).joinpath("spangate.yaml").read_bytes()
    try:
        with path.open("wb" if force else "xb") as file:
            file.write(template)
    except FileExistsError:
        raise ConfigError(f"{path} exists, and was left alone. --force replaces it.") from None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}.") from None
    print(_NEXT.format(path=path, option=option))
