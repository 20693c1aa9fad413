"""Adds the look-ups that a request needs and a plan left out: for a second entity, or for the last link of a chain."""

from collections.abc import Iterator
from dataclasses import dataclass

from forethought.planning.linking import Linker
from forethought.planning.naming import is_identifier
from forethought.planning.ordering import only_looks
from forethought.planning.replies import WrittenCall, WrittenPlan
from forethought.planning.wiring import Wiring
from forethought.planning.wording import listed_with, words
from forethought.state.plan import Step
from forethought.state.references import EVERY, Reference, as_text, inputs_of, join, map_texts, split
from forethought.state.shapes import fields_of, paths_in


@dataclass(frozen=True)
class Coverage:
    """`steps` grows as its calls are drafted, so each is given lazily."""

    wiring: Wiring
    request: str
    steps: list[Step]

    def further_look_ups(self, written: WrittenPlan, linker: Linker) -> Iterator[WrittenCall]:
        """Those that the request or the model's needs name, by their subject or a field that no step gives."""
        wanted = set(words(f"{self.request} {written.needs}"))
        for name in self.wiring.look_ups:
            called = {step.tool for step in self.steps}
            given = {word for tool in called & set(self.wiring.tools) for word in self._offers(tool)}
            if name not in called and wanted & self._offers(name) - given:
                yield from linker.calls_to(name)

    def other_entities(self) -> Iterator[WrittenCall]:
        """What the plan looks up for one entity of a list in the request, it must look up for the others."""
        for root in [step for step in self.steps if step.tool in self.wiring.look_ups]:
            key = self.wiring.look_ups[root.tool]
            value = root.args.get(key)
            for other in listed_with(value, self.request) if isinstance(value, str) else ():
                users = [step for step in self.steps if other in step.args.values()]
                if alike := [step for step in users if step.tool == root.tool]:
                    yield from self._copy(root, alike[0].args)
                elif not users:
                    yield from self._copy(root, root.args | {key: other})

    def other_choices(self) -> Iterator[WrittenCall]:
        """Likewise for each of a parameter's choices that the request names."""
        asked = set(words(self.request))
        for root in [step for step in self.steps if self._only_looks(step)]:
            for name, schema in fields_of(self.wiring.tools[root.tool].parameters).items():
                named = [
                    c
                    for c in schema.get("enum", [])
                    if len(str(c)) > 2 and words(str(c)) and set(words(str(c))) <= asked
                ]
                for choice in named if root.args.get(name) in named else ():
                    if not any(choice in step.args.values() for step in self.steps):
                        yield from self._copy(root, root.args | {name: choice})

    def _only_looks(self, step: Step) -> bool:
        tool = self.wiring.tools.get(step.tool)
        return tool is not None and only_looks(tool) and not tool.builtin

    def _copy(self, root: Step, args: dict[str, object]) -> list[WrittenCall]:
        """The root with other arguments, and the look-ups that follow from it alone."""
        ids = {step.id for step in self.steps}
        calls, copied = [WrittenCall(root.id, root.tool, args)], {root.id}
        for step in self.steps:
            inputs = set(inputs_of(step, ids))
            if inputs and inputs <= copied and self._only_looks(step):
                copied.add(step.id)
                calls.append(as_written(step, ids))
        return calls

    def _offers(self, tool: str) -> set[str]:
        fields = [str(path[-1]) for path in paths_in(self.wiring.shapes[tool])]
        return {*words(tool)[1:2], *(word for field in fields if not is_identifier(field) for word in words(field)[:1])}


def as_written(step: Step, ids: set[str]) -> WrittenCall:
    """A step as a model would have written it, with its `for_each` back inside the references."""
    source = split(as_text(step.for_each), ids)[0] if step.for_each else None

    def spell(piece: str | Reference) -> str | Reference:
        if isinstance(piece, Reference) and piece.name == "item" and isinstance(source, Reference):
            return Reference(source.name, (*source.path, EVERY, *piece.path))
        return piece

    return WrittenCall(step.id, step.tool, map_texts(step.args, lambda text: join(list(map(spell, split(text, ids))))))
