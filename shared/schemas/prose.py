"""The type of a field that holds our own sentences. Schemas and JSON show a plain string."""

from typing import Annotated, Any

from pydantic import GetCoreSchemaHandler
from pydantic_core import core_schema

from holdwater.shared.i18n.message import Message, revived, stored

# As the `context` of a dump to JSON, this keeps each message's id and values beside its English.
WITH_IDS = {"with_ids": True}


def _keep(value: Any, handler: core_schema.ValidatorFunctionWrapHandler) -> Any:
    value = revived(value)
    text = handler(value)
    return value if isinstance(value, Message) else text


def _dump(text: str, info: core_schema.SerializationInfo[Any]) -> Any:
    return stored(text) if info.context == WITH_IDS else str(text)


class KeepsMessages:
    """Pydantic would copy a message into a plain string."""

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        dump = core_schema.plain_serializer_function_ser_schema(_dump, info_arg=True, when_used="json")
        return core_schema.no_info_wrap_validator_function(_keep, handler(source), serialization=dump)


Prose = Annotated[str, KeepsMessages()]
