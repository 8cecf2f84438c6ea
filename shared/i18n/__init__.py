"""A message is an id with parameters. It reads as its English, and `catalogue` renders it in another language."""

from typing import Literal

from holdwater.shared.i18n.message import Message, capitalised, joined, named, plural, say, sentences, template

__all__ = ["Lang", "Message", "capitalised", "joined", "named", "plural", "say", "sentences", "template"]

Lang = Literal["en", "zh"]
