"""A model's change to the recorded system prompt."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, model_validator

from spangate_core.config.section import KeyFault, Section, beside_config
from spangate_core.config.source import read_text
from spangate_core.errors import ConfigError


class SystemPrompt(Section):
    text: str | None = Field(default=None, description="The prompt.")
    #: Is read into ``text`` with the config, so that a declaration holds the words themselves.
    file: Path | None = Field(
        default=None, exclude=True, description="A file that holds it, in place of `text`."
    )
    mode: Literal["replace", "append"] = Field(
        default="replace",
        description="Whether it takes the place of the recorded prompt, or follows it.",
    )
    patch: dict[Annotated[str, Field(min_length=1)], str] = Field(
        default={},
        description="Literal replacements in the recorded prompt, made in order, before appending.",
    )

    @model_validator(mode="before")
    @classmethod
    def _read_file(cls, data: Any, info: ValidationInfo) -> Any:
        if isinstance(data, str):
            return {"text": data}
        if not isinstance(data, dict) or not isinstance(data.get("file"), str):
            return data
        if data.get("text") is not None:
            raise KeyFault(("file",), "give text or file, not both.")
        try:
            text = read_text(beside_config(Path(data["file"]), info))
        except ConfigError as error:
            raise KeyFault(("file",), str(error)) from None
        return data | {"text": text.strip()}

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.text is None and not self.patch:
            raise ValueError("expected text, file or patch.")
        if self.text is not None and not self.text.strip():
            raise KeyFault(("file" if self.file else "text",), "the prompt is empty.")
        if self.text and self.patch and self.mode == "replace":
            raise KeyFault(("patch",), "a replaced prompt cannot be patched. Set mode: append.")
        return self
