"""``spangate.yaml``: its schema, and a loader whose errors name the line."""

from spangate_core.config.curation import Curation, Shares
from spangate_core.config.gates import Budget, Gate
from spangate_core.config.load import DEFAULT_FILE, load_config, read_environment
from spangate_core.config.models import Model, Provider
from spangate_core.config.schema import RECORDED, Config
from spangate_core.config.tasks import Task
from spangate_core.config.values import Address, Schedule

__all__ = [
    "DEFAULT_FILE",
    "RECORDED",
    "Address",
    "Budget",
    "Config",
    "Curation",
    "Gate",
    "Model",
    "Provider",
    "Schedule",
    "Shares",
    "Task",
    "load_config",
    "read_environment",
]
