"""LangGraph's serializer, limited to our classes, and able to hold a whole number of any size."""

import copy
from dataclasses import fields, is_dataclass
from typing import Any

import ormsgpack
from langgraph.checkpoint.serde.jsonplus import EXT_CONSTRUCTOR_SINGLE_ARG, JsonPlusSerializer
from pydantic import BaseModel


class Serializer(JsonPlusSerializer):
    def __init__(self, classes: tuple[type, ...]) -> None:
        super().__init__(allowed_msgpack_modules=[(one.__module__, one.__name__) for one in (*classes, int)])

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        try:
            return super().dumps_typed(obj)
        except ormsgpack.MsgpackEncodeError:
            return super().dumps_typed(_widened(obj))


def _widened(value: Any) -> Any:
    """MessagePack's integers end at 64 bits, and an id or an account's number may not."""
    if type(value) is int and not -(2**63) <= value < 2**64:
        return ormsgpack.Ext(EXT_CONSTRUCTOR_SINGLE_ARG, ormsgpack.packb(("builtins", "int", str(value))))
    if isinstance(value, BaseModel):
        return value.model_copy(update={name: _widened(inner) for name, inner in value})
    if is_dataclass(value) and not isinstance(value, type):
        value = copy.copy(value)
        for field in fields(value):
            object.__setattr__(value, field.name, _widened(getattr(value, field.name)))
    if isinstance(value, dict):
        return {name: _widened(inner) for name, inner in value.items()}
    return [_widened(inner) for inner in value] if type(value) in (list, tuple) else value
