"""Mends a model's references where they have one possible meaning, so that no call is spent on repair."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import PurePath
from typing import Any

from forethought.planning.naming import CODE, is_identifier
from forethought.state.plan import Step
from forethought.state.references import EVERY, Part, Reference, join, lone_reference, map_texts, references_in, split
from forethought.state.shapes import Schema, fields_of, items_of, paths_in, shape_at, types_of
from forethought.tools.base import Tool

_BARE_NAME = re.compile(r"\$\{(\w[\w-]*)\}")


@dataclass(frozen=True)
class Source:
    """An earlier step, as something that a reference may mean."""

    step: Step
    # The id that the model gave it, which was changed if it was taken.
    written_id: str
    shape: Schema


@dataclass(frozen=True)
class Mender:
    # In the order of the plan.
    sources: list[Source]
    # All that the model has read, in lower case. A literal that is not in it was made up.
    seen: str
    request: str

    @property
    def names(self) -> set[str]:
        return {source.step.id for source in self.sources} | {source.written_id for source in self.sources}

    def mend(self, step: Step, tool: Tool) -> Step:
        parameters = fields_of(tool.parameters)
        args = {name: self._argument(name, value, parameters.get(name, {}), tool) for name, value in step.args.items()}
        if tool.builtin and tool.name == "query_table":
            args = _with_table_named_data(args)
        return self._fan_out(step.model_copy(update={"args": args}), tool)

    def is_made_up(self, parameter: str, value: str) -> bool:
        """Whether it is an identifier that the model cannot have known."""
        return is_identifier(parameter) and "${" not in value and value.lower() not in self.seen

    def is_dangling(self, step: Step) -> bool:
        """Whether it refers to a field that an earlier step's result cannot have."""
        shapes = {source.step.id: source.shape for source in self.sources}
        if (items := lone_reference(step.for_each, shapes)) and items.name in shapes:
            shapes["item"] = items_of(shape_at(shapes[items.name], items.path))
        references = references_in([step.args, step.for_each], shapes)
        return any(one.name in shapes and shape_at(shapes[one.name], one.path) is None for one in references)

    def _argument(self, name: str, value: Any, wanted: Schema, tool: Tool) -> Any:
        if isinstance(value, str) and not tool.builtin:
            if bare := _BARE_NAME.fullmatch(value):
                return str(self._whole(bare[1], name, wanted))
            whole = {code for code in CODE.findall(self.request) if code.startswith(f"{value}-")}
            if is_identifier(name) and len(whole) == 1:
                # It has stopped at the hyphen.
                return whole.pop()
            if re.fullmatch("[A-Z]{4,}", value) and value.lower() not in self.seen:
                # A code that the model has miscopied.
                return next(iter(get_close_matches(value, re.findall(r"\b[A-Z]{4,}\b", self.request), 1, 0.75)), value)
        return map_texts(value, lambda text: self._text(text, is_code=tool.builtin and tool.effect != "read"))

    def _text(self, text: str, is_code: bool) -> str:
        pieces: list[str | Reference] = []
        for piece in split(text, self.names):
            # In a file or a command, `${user.name}` may be the text's own syntax.
            foreign = isinstance(piece, Reference) and is_code and not self.named(piece.name)
            pieces.append(piece if isinstance(piece, str) else str(piece) if foreign else self._reference(piece))
        return join(pieces)

    def _whole(self, written: str, parameter: str, wanted: Schema) -> Reference:
        """`${order}` or `${customer_id}` as a whole argument."""
        source = self.named(written)
        if source is None:
            return self._field_anywhere(written) or self._reference(Reference(written, (parameter,)))
        path = None if types_of(wanted) & {"object", "array"} else _only_path(source.shape, parameter)
        return Reference(source.step.id, path or ())

    def _reference(self, reference: Reference) -> Reference:
        source = self.named(reference.name)
        field = next((part for part in reversed(reference.path) if isinstance(part, str)), None)
        if source and shape_at(source.shape, reference.path) is not None:
            return Reference(source.step.id, reference.path)
        if source and field and (path := _only_path(source.shape, field)):
            return Reference(source.step.id, _keep_indexes(path, reference.path, source.shape))
        if source and field and (path := _sole_value(source.shape)) is not None:
            return Reference(source.step.id, _keep_indexes(path, reference.path, source.shape))
        if field and (elsewhere := self._field_anywhere(field)):
            return elsewhere
        only = source or (self.sources[0] if len(self.sources) == 1 else None)
        return Reference(only.step.id, reference.path) if only else reference

    def named(self, name: str) -> Source | None:
        for source in reversed(self.sources):
            if name in (source.written_id, source.step.id):
                return source
        by_tool = [source for source in self.sources if source.step.tool == name]
        return by_tool[0] if len(by_tool) == 1 else None

    def _field_anywhere(self, field: str) -> Reference | None:
        found = [Reference(s.step.id, path) for s in self.sources if (path := _only_path(s.shape, field))]
        return found[0] if len(found) == 1 else None

    def _fan_out(self, step: Step, tool: Tool) -> Step:
        """`${list[*].field}` where one value is wanted becomes a call for each item."""
        parameters, lists = fields_of(tool.parameters), []

        def per_item(text: str) -> str:
            pieces = split(text, self.names)
            for place, piece in enumerate(pieces):
                if isinstance(piece, Reference) and EVERY in piece.path:
                    cut = piece.path.index(EVERY)
                    lists.append(str(Reference(piece.name, piece.path[:cut])))
                    pieces[place] = Reference("item", piece.path[cut + 1 :])
            return join(pieces)

        def takes_many(name: str) -> bool:
            # A file's content is one text, however many items go into it.
            return "array" in types_of(parameters.get(name)) or (tool.builtin and name == "content")

        args = {name: value if takes_many(name) else map_texts(value, per_item) for name, value in step.args.items()}
        return step.model_copy(update={"args": args, "for_each": lists[0]}) if len(set(lists)) == 1 else step


def _with_table_named_data(args: dict[str, Any]) -> dict[str, Any]:
    """Models call the table after its file, or just `table`."""
    path, sql = args.get("path"), args.get("sql")
    if not isinstance(path, str) or not isinstance(sql, str) or re.match(r"(?i)\s*with", sql):
        return args
    others = args["tables"] if isinstance(args.get("tables"), dict) else {}
    if path in others:
        # Written the wrong way round, for a table that needs no other name.
        others = {name: file for name, file in others.items() if name != path}
        args = {name: value for name, value in (args | {"tables": others}).items() if name != "tables" or others}
    aliases = [name for name in (path, PurePath(path).name, PurePath(path).stem) if name not in others]
    names = "|".join(map(re.escape, [*aliases, "table"]))
    return args | {"sql": re.sub(rf"""(?i)\b(from|join)\s+(["'`]?)({names})\2(?![\w.(])""", r"\1 data", sql)}


def _only_path(shape: Schema, field: str) -> tuple[Part, ...] | None:
    """Where a field is. `customer_id` may be `customer.id`, and `id` may be `customer_id`."""
    paths = list(paths_in(shape))
    field = field.lower()
    spelled = [("_".join(part.lower() for part in path if isinstance(part, str)), path) for path in paths]
    exact = [path for path in paths if str(path[-1]).lower() == field]
    ending = [path for name, path in spelled if f"_{name}".endswith(f"_{field}")]
    found = exact or ending
    return found[0] if len(found) == 1 else None


def _sole_value(shape: Schema) -> tuple[Part, ...] | None:
    """The path to a result's one value, or one list of values, if it has no other."""
    if types_of(shape) and not types_of(shape) & {"object", "array"}:
        return ()
    if types_of(items_of(shape)) and not types_of(items_of(shape)) & {"object", "array"}:
        return (EVERY,)
    paths = list(paths_in(shape))
    return paths[0] if len(paths) == 1 else None


def _keep_indexes(path: tuple[Part, ...], written: tuple[Part, ...], shape: Schema) -> tuple[Part, ...]:
    indexes = [part for part in written if not isinstance(part, str)]
    kept = tuple(indexes.pop(0) if part == EVERY and indexes else part for part in path)
    return kept if shape_at(shape, (*kept, *indexes)) is None else (*kept, *indexes)
