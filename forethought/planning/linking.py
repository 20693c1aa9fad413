"""Binds an argument to the result that is named for it, and adds the look-ups that a model skipped on the way."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from forethought.planning.mending import Mender, Source
from forethought.planning.naming import is_a_name, is_identifier, is_named_for, meaning_of, subject_of
from forethought.planning.replies import WrittenCall
from forethought.planning.wiring import Path, Wiring
from forethought.planning.wording import words
from forethought.state.references import EVERY, Reference, lone_reference, map_texts, references_in
from forethought.state.shapes import Schema, fields_of, paths_in, shape_at, types_of

# The look-ups to add, and the reference to the value.
Supply = tuple[list[WrittenCall], Reference]


@dataclass(frozen=True)
class Linker:
    wiring: Wiring
    mender: Mender
    request: str

    def link(self, call: WrittenCall) -> list[WrittenCall]:
        """The call, after the look-ups that lead to its arguments."""
        tool = self.wiring.tools.get(call.tool)
        if tool is None:
            return [call]
        call = call if tool.builtin else replace(call, args=map_texts(call.args, self._without_calls))
        added, args = list(self._unplanned(call)), dict(call.args)
        for name, value in () if tool.builtin else call.args.items():
            takes_one = "array" not in types_of(fields_of(tool.parameters).get(name))
            if takes_one and (supply := self._supply(meaning_of(name, tool), value, call.tool)):
                added += supply[0]
                args[name] = str(supply[1])
        return [*added, replace(call, args=args)]

    def calls_to(self, look_up: str) -> list[WrittenCall]:
        """A call of this look-up, after those that lead to its key. Empty if nothing does."""
        key = self.wiring.look_ups[look_up]
        supply = self._reach(self.wiring.wants(look_up), self.mender.sources[::-1], look_up)
        return [*supply[0], WrittenCall(look_up, look_up, {key: str(supply[1])})] if supply else []

    def is_misdirected(self, call: WrittenCall) -> bool:
        """Whether it looks a value up as one kind of thing, and the request calls that value another."""
        key = self.wiring.look_ups.get(call.tool, "")
        return is_identifier(key) and self._kind_of(call.args.get(key)) not in (None, self.wiring.wants(call.tool))

    def _without_calls(self, text: str) -> str:
        """Models write `${get_order(order_id).city}`, or `{get_order(...)["city"]}`, for `${get_order.city}`."""

        def plain(found: re.Match[str]) -> str:
            path = re.sub(r"""\[["'](\w+)["']\]""", r".\1", found[2])
            return f"${{{found[1]}{path}}}" if found[1] in self.wiring.look_ups else found[0]

        return re.sub(r"""\$?\{(\w+)\([^(){}]*\)([\w.*\[\]"']*)\}""", plain, text)

    def _unplanned(self, call: WrittenCall) -> Iterator[WrittenCall]:
        for reference in references_in(call.args, self.wiring.look_ups):
            name = reference.name
            if name in self.wiring.look_ups and name != call.tool and not self.mender.named(name):
                yield from self.calls_to(name)

    def _supply(self, parameter: str, value: Any, user: str) -> Supply | None:
        # Models close the brace too early, as in `${order.items}[*].sku`.
        value = (
            re.sub(r"^(\$\{[^}]+)\}((?:\.\w+|\[[\d*]\])+)$", r"\1\2}", value)
            if is_identifier(parameter) and isinstance(value, str)
            else value
        )
        if reference := lone_reference(value, self.mender.names):
            return self._in_place_of(reference, parameter, user)
        if isinstance(value, str) and self.mender.is_made_up(parameter, value):
            givers = [source for source in reversed(self.mender.sources) if parameter not in source.step.args]
            return self._reach(parameter, givers, user)
        if is_identifier(parameter) and is_a_name(value) and value.lower() in self.request.lower():
            return self._from_name(value, parameter, user)
        kind = self._kind_of(value) if is_identifier(parameter) else None
        return self._from_value(value, kind, parameter, user) if kind and kind != parameter else None

    def _in_place_of(self, reference: Reference, parameter: str, user: str) -> Supply | None:
        source = self.mender.named(reference.name)
        written = next((part for part in reversed(reference.path) if isinstance(part, str)), "")
        is_stray = self._is_of_another_kind(written, parameter)
        if source and not is_stray and (not written or shape_at(source.shape, reference.path)):
            return None
        # Where the result is unseen, `manager_id` may well be there, and be the `employee_id` that is meant.
        is_guess = source is not None and shape_at(source.shape, reference.path) is not None and not is_stray
        if is_guess and is_identifier(written) and not is_named_for(written, parameter):
            return None
        is_a_role = is_stray and is_identifier(written) and self.wiring.is_a_role(parameter)
        field = written if is_a_role or (written and not is_identifier(parameter)) else parameter
        others = [] if is_guess else self.mender.sources[::-1]
        supply = self._reach(field, [source] if source else [], user) or self._reach(field, others, user)
        if supply and source and self._is_own_key(supply, source) and self._has_field(source, reference):
            # `${get_employee.manager}` is meant to lead away from that employee.
            return None
        if supply and source and self._skips(written, parameter, supply, source):
            return None
        if supply:
            return supply[0], _with_indexes(supply[1], reference)
        return self._by_guess(source, parameter, user) if source and is_identifier(parameter) and not is_guess else None

    def _is_own_key(self, supply: Supply, source: Source) -> bool:
        """Whether it is the value by which the source itself was looked up."""
        giver = source.step.tool
        own = (
            self.wiring.path_for(self.wiring.wants(giver), source.shape, giver) if giver in self.wiring.look_ups else ()
        )
        return not supply[0] and supply[1] == Reference(source.step.id, own or ())

    def _skips(self, written: str, parameter: str, supply: Supply, source: Source) -> bool:
        """Whether the way leaves out a link that the request names, as "the office of Ann's manager" does."""
        link = subject_of(written)
        on_the_way = words(" ".join([parameter, source.step.tool, *source.step.args, str(supply)]))
        return bool(link) and link in words(self.request) and link not in on_the_way

    def _has_field(self, source: Source, reference: Reference) -> bool:
        return reference.path in paths_in(source.shape)

    def _by_guess(self, source: Source, parameter: str, user: str) -> Supply | None:
        """An unseen result may hold the field: the source's own, or that of the one look-up that it leads to."""
        if shape_at(source.shape, (parameter,)) is not None:
            return [], Reference(source.step.id, (parameter,))
        tried = {user, *(other.step.tool for other in self.mender.sources)}
        ahead = self.wiring.next_look_ups(source.shape, source.step.tool)
        unseen = [name for name in ahead if name not in tried and self.wiring.is_unseen(name)]
        if len(unseen) != 1:
            return None
        return self._along(source.step.id, source.shape, source.step.tool, unseen, parameter)

    def _is_of_another_kind(self, field: str, parameter: str) -> bool:
        if not field or not is_identifier(parameter) or is_named_for(field, parameter) or field == "id":
            return False
        return not is_identifier(field) or any(is_named_for(field, other) for other in self.wiring.identifiers)

    def _reach(self, field: str, sources: list[Source], user: str) -> Supply | None:
        unused = set(self.wiring.look_ups) - {user}
        routes = [(s, self.wiring.route(s.shape, s.step.tool, field, unused)) for s in sources]
        found = [(source, route) for source, route in routes if route is not None]
        if not found:
            return None
        source, route = min(found, key=lambda pair: len(pair[1]))
        return self._along(source.step.id, source.shape, source.step.tool, route, field)

    def _from_value(self, value: str, kind: str, field: str, user: str) -> Supply | None:
        """Given an order's id where a shipment's is wanted, start from the order."""
        route = self.wiring.route(
            {"type": "object", "properties": {kind: {}}}, "", field, {*self.wiring.look_ups} - {user}
        )
        if not route:
            return None
        first = route[0]
        calls, reference = self._along(first, self.wiring.shapes[first], first, route[1:], field)
        return [WrittenCall(first, first, {self.wiring.look_ups[first]: value}), *calls], reference

    def _from_name(self, name: str, field: str, user: str) -> Supply | None:
        """Given a person's name where an id is wanted, find that person first."""
        wiring, others = self.wiring, {*self.wiring.look_ups} - {user}
        finders = [finder for finder in wiring.finders if finder != user]
        routes = {one: wiring.route(wiring.shapes[one], one, field, others) for one in finders}
        found = {one: route for one, route in routes.items() if route is not None}
        if found:
            finder = min(found, key=lambda one: len(found[one]))
            calls, reference = self._along(finder, wiring.shapes[finder], finder, found[finder], field)
        elif alike := [one for one in finders if wiring.is_unseen(one) and subject_of(field) in words(one)]:
            finder, calls, reference = alike[0], [], Reference(alike[0], (field,))
        elif len(finders) == 1 and " " in name and field.endswith("_id"):
            finder, calls = finders[0], []
            reference = Reference(finder, wiring.path_for("id", wiring.shapes[finder], finder) or ("id",))
        else:
            return None
        return [WrittenCall(finder, finder, {wiring.look_ups[finder]: name}, is_a_guess=True), *calls], reference

    def _along(self, name: str, shape: Schema, giver: str, route: list[str], field: str) -> Supply:
        calls: list[WrittenCall] = []
        for look_up in route:
            key = self.wiring.look_ups[look_up]
            path = self._path(self.wiring.wants(look_up), shape, giver)
            calls.append(WrittenCall(look_up, look_up, {key: str(Reference(name, path))}))
            name = giver = look_up
            shape = self.wiring.shapes[look_up]
            shape = {"type": "array", "items": shape} if EVERY in path else shape
        return calls, Reference(name, self._path(field, shape, giver))

    def _path(self, field: str, shape: Schema, giver: str) -> Path:
        path = self.wiring.path_for(field, shape, giver)
        return (field,) if path is None else path

    def _kind_of(self, value: Any) -> str | None:
        """The parameter that the request's word before a value names: `order_id` for "order A17"."""
        if not isinstance(value, str) or not value:
            return None
        nouns = re.findall(rf"(\w+) #?{re.escape(value)}(?![\w-])", self.request)
        kinds = {name for name in self.wiring.identifiers for noun in nouns if words(name) in _names_of(noun)}
        return kinds.pop() if len(kinds) == 1 else None


def _names_of(noun: str) -> list[list[str]]:
    return [words(noun), [*words(noun), "id"]]


def _with_indexes(bound: Reference, written: Reference) -> Reference:
    """A model that asked for the first item gets that, and not all of them."""
    indexes = [part for part in written.path if isinstance(part, int)]
    return Reference(bound.name, tuple(indexes.pop(0) if part == EVERY and indexes else part for part in bound.path))
