"""A model's change to the recorded system prompt."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, model_validator

from spangate_core.config.section import KeyFault, Section, beside_config
from spangate_core.config.source import read_text
from spangate_core.config.templates import Syntax, Template
from spangate_core.errors import ConfigError


class SystemPrompt(Section):
    text: str | None = Field(default=None, description="The prompt.")
    #: Is read into ``text`` with the config, so that a declaration holds the words themselves.
    file: Path | None = Field(
        default=None, exclude=True, description="A file that holds it, in place of `text`."
    )
    old_text: str | None = Field(
        default=None,
        description="The template that production fills. Each call's variables are "
        "[carried over](experiments.md#changing-the-prompt) from it.",
    )
    old_file: Path | None = Field(
        default=None, exclude=True, description="A file that holds that, in place of `old_text`."
    )
    #: It changes nothing that is sent, and so no declaration.
    literal: bool = Field(
        default=False, exclude=True, description="Send what looks like a variable as it stands."
    )
    mode: Literal["replace", "append"] = Field(
        default="replace",
        description="Whether it takes the place of the recorded prompt, or follows it.",
    )
    patch: dict[Annotated[str, Field(min_length=1)], str] = Field(
        default={},
        description="Literal replacements in the recorded prompt, made in order, before appending.",
    )

    @cached_property
    def templates(self) -> tuple[Template, Template]:
        """The old and the new."""
        old, new = ((text or "").strip() for text in (self.old_text, self.text))
        syntax = Syntax.of(old)
        return Template.parse(old, syntax), Template.parse(new, syntax)

    @model_validator(mode="before")
    @classmethod
    def _read_files(cls, data: Any, info: ValidationInfo) -> Any:
        if isinstance(data, str):
            return {"text": data}
        for file, text in ("file", "text"), ("old_file", "old_text"):
            if not isinstance(data, dict) or not isinstance(data.get(file), str):
                continue
            if data.get(text) is not None:
                raise KeyFault((file,), f"give {text} or {file}, not both.")
            try:
                data = data | {text: read_text(beside_config(Path(data[file]), info)).strip()}
            except ConfigError as error:
                raise KeyFault((file,), str(error)) from None
        return data

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.text is None and not self.patch:
            raise ValueError("expected text, file or patch.")
        if self.text is not None and not self.text.strip():
            raise KeyFault(("file" if self.file else "text",), "the prompt is empty.")
        if self.text and self.patch and self.mode == "replace":
            raise KeyFault(("patch",), "a replaced prompt cannot be patched. Set mode: append.")
        return self

    @model_validator(mode="after")
    def _every_variable_is_filled(self) -> Self:
        old, new = self.templates
        if self.old_text is None:
            cure = (
                "Add old_file or old_text, the template that production fills; or set literal: "
                "true to send it as it stands."
            )
        else:
            at = ("old_file" if self.old_file else "old_text",)
            if not self.old_text.strip():
                raise KeyFault(at, "the old template is empty.")
            if self.mode != "replace" or self.text is None or self.literal:
                raise KeyFault(at, "this goes with a new template, and no mode, patch or literal.")
            cure = (
                f"The old template has {_listed(old.variables) or 'no variable'}, "
                "so no recorded call has a value for it."
            )
        unfilled = [each for each in new.variables if each not in old.variables]
        if unfilled and not self.literal:
            key = "file" if self.file else "text"
            raise KeyFault((key,), f"nothing fills {_listed(unfilled)}. {cure}")
        return self


def _listed(variables: list[str] | tuple[str, ...]) -> str:
    return ", ".join(each[:60] for each in dict.fromkeys(variables))
