"""Adds the look-ups that a model skipped between what it has and what a call needs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from forethought.planning.mending import Mender, is_identifier
from forethought.planning.ordering import only_looks
from forethought.planning.replies import WrittenCall
from forethought.state.references import Reference, lone_reference
from forethought.state.shapes import Schema, fields_of
from forethought.tools.base import Tool

LONGEST_CHAIN = 3


@dataclass(frozen=True)
class Linker:
    tools: Mapping[str, Tool]
    shapes: Mapping[str, Schema]
    mender: Mender

    def link(self, call: WrittenCall) -> list[WrittenCall]:
        """The call, after the look-ups that lead to an argument that it cannot have."""
        tool = self.tools.get(call.tool)
        for name in call.args if tool and not tool.builtin else ():
            chain = self._chain(name, {call.tool})
            if chain and self._is_out_of_reach(name, call.args[name], chain):
                look_ups = [WrittenCall(t.name, t.name, {key: str(Reference(key)) for key in _keys(t)}) for t in chain]
                return [*look_ups, replace(call, args={**call.args, name: str(Reference(chain[-1].name, (name,)))})]
        return [call]

    def _is_out_of_reach(self, name: str, value: object, chain: list[Tool]) -> bool:
        if reference := lone_reference(value, self.mender.names):
            # Given a payee's id where an account is wanted, the model has stopped one look-up short.
            is_key = any(part in _keys(tool) for part in reference.path[-1:] for tool in chain)
            is_other_field = is_identifier(name) and bool(reference.path)
            return is_key or is_other_field or not self.mender.leads_somewhere(reference)
        return isinstance(value, str) and self.mender.is_made_up(name, value)

    def _chain(self, field: str, used: set[str]) -> list[Tool] | None:
        """The look-ups that give the field, if there is only one way."""
        if self.mender.field_anywhere(field):
            return []
        givers = [tool for tool in self.tools.values() if tool.name not in used and self._gives(tool, field)]
        if len(givers) != 1 or len(used) > LONGEST_CHAIN:
            return None
        before = self._chain(_keys(givers[0])[0], {*used, givers[0].name})
        return None if before is None else [*before, *givers]

    def _gives(self, tool: Tool, field: str) -> bool:
        is_look_up = only_looks(tool) and not tool.builtin and len(_keys(tool)) == 1
        return is_look_up and field in fields_of(self.shapes.get(tool.name)) and field not in _keys(tool)


def _keys(tool: Tool) -> list[str]:
    return list(tool.parameters.get("required", []))
