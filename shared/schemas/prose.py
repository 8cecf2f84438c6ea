"""The types of fields that hold messages. Schemas and JSON show a plain string."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import GetCoreSchemaHandler
from pydantic_core import core_schema

from holdwater.shared.i18n.message import Message, ours, revived, stored

# As the `context` of a dump to JSON, this keeps each message's id and values beside its English.
WITH_IDS = {"with_ids": True}


def _dump(text: str, info: core_schema.SerializationInfo[Any]) -> Any:
    return stored(text) if info.context == WITH_IDS else str(text)


@dataclass(frozen=True)
class _KeepsMessages:
    """Pydantic would copy a message into a plain string."""

    if_plain: Callable[[str], str]

    def _keep(self, value: Any, handler: core_schema.ValidatorFunctionWrapHandler) -> str:
        value = revived(value)
        text = handler(value)
        return value if isinstance(value, Message) else self.if_plain(text)

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        dump = core_schema.plain_serializer_function_ser_schema(_dump, info_arg=True, when_used="json")
        return core_schema.no_info_wrap_validator_function(self._keep, handler(source), serialization=dump)


# Always our own words.
Prose = Annotated[str, _KeepsMessages(ours)]
# A message, or else a date, an id or users' text, which needs no translation.
Label = Annotated[str, _KeepsMessages(str)]
