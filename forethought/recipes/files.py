"""Reads a recipe file, checks it by goose's rules, and fills in its parameters."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for

from forethought.config.documents import MAX_BYTES, MAX_DEPTH, parse_document
from forethought.config.plan_files import plan_in
from forethought.config.sources import validated
from forethought.errors import InputError
from forethought.recipes.format import TYPED_FIELDS, Fields, Outline, SubRecipeEntry
from forethought.recipes.permissions import with_literal_values
from forethought.recipes.templates import Rendering, Template, UnfitValue
from forethought.state.conditions import condition_problem
from forethought.state.plan import Plan
from forethought.state.references import Reference, as_text, map_texts, params_in
from forethought.state.scalars import plain
from forethought.text.display import did_you_mean
from forethought.text.words import valid_name

TITLE_VALUE = 40
_FOLDER = re.compile(r"\{\{\s*recipe_dir\s*\}\}")
# In these parts of a step a value travels as a reference: it is one word to a shell, and is never scanned.
_HOLD_REFERENCES = ("args", "for_each", "when", "until")


@dataclass(frozen=True)
class Rendered:
    # The file's own keys, with the values filled in.
    document: dict[str, Any]
    fields: Fields
    plan: Plan | None
    # What the plan refers to as `${params.KEY}`.
    params: dict[str, Any]


class RecipeFile:
    """Making one reads the file, and raises if the parameters that it declares cannot be told."""

    def __init__(self, path: Path, opened: "dict[Path, RecipeFile] | None" = None, text: str | None = None) -> None:
        self.path = path.resolve()
        # Shared with its sub-recipes, so that each is read once, and a grant is checked against that very reading.
        self._opened = {} if opened is None else opened
        self._template = template = Template(self.path, text)
        is_composed = len(template.sources) > 1
        blank = template.render(self._with_folder({}), strict=False) if is_composed else Rendering(template.text, [])
        self.outline = validated(Outline, map_texts(self._parse(blank.text), blank.filled), str(self.path))
        if problems := list(self._problems()):
            raise InputError("\n".join(f"{self.path}: {problem}" for problem in problems))

    def validate(self, known: Mapping[str, str] | None = None) -> Fields:
        """Checks all that can be checked before there are values, by rendering it with made-up ones."""
        defaults = {one.key: one.default for one in self.outline.parameters if one.default is not None}
        made_up = {one.key: one.example for one in self.outline.parameters if one.default is None}
        for entry in self.outline.sub_recipes:
            if "{" not in _FOLDER.sub("", entry.path):
                self.sub_recipe_path(entry)
        # A parent's value may still be a template, or be replaced by an argument, so its type is checked at the call.
        fitting = {
            one.key: known[one.key]
            for one in self.outline.parameters
            if known and one.key in known and one.value_of(known[one.key]) is not None
        }
        try:
            return self.render({**made_up, **defaults, **fitting}).fields
        except UnfitValue:
            if not made_up:
                raise
            return Fields(**self.outline.model_dump())

    def render(self, values: Mapping[str, str]) -> Rendered:
        """`values` has one for each parameter."""
        params = self._typed(values)
        rendering = self._template.render(self._with_folder(params))
        marked = self._parse(rendering.text)
        document = _with_keys_filled(map_texts(marked, rendering.filled), rendering)
        rules = with_literal_values(marked.get("permissions"), rendering, is_for_a_plan=bool(marked.get("plan")))
        fields = validated(Fields, document | {"permissions": rules}, str(self.path))
        fields.title = self._with_values(fields.title, params)
        self._check_schema(fields.response.json_schema)
        plan = self._plan(marked["plan"], rendering, params, fields.title) if fields.plan is not None else None
        return Rendered(document, fields, plan, params)

    def in_its_folder(self, text: str) -> str:
        """For what is read before the template is rendered."""
        return _FOLDER.sub(lambda _: str(self.path.parent), text)

    def sub_recipe_path(self, entry: SubRecipeEntry) -> Path:
        written = self.in_its_folder(entry.path).replace("\\", "/").replace("\0", "")
        if not (path := self.path.parent / written).is_file():
            raise InputError(f'{self.path}: the sub-recipe "{entry.name}" is not at {path}. Check its `path`.')
        return path.resolve()

    def sub_recipe_file(self, entry: SubRecipeEntry) -> "RecipeFile":
        if (path := self.sub_recipe_path(entry)) not in self._opened:
            self._opened[path] = RecipeFile(path, self._opened)
        return self._opened[path]

    def uses(self, other: Path) -> bool:
        """As a sub-recipe, or as a file that it extends or includes."""
        paths = [*(self.in_its_folder(entry.path) for entry in self.outline.sub_recipes), *self._template.sources]
        return any((self.path.parent / path.replace("\0", "")).resolve() == other for path in paths)

    def version(self, seen: set[Path] | None = None) -> str:
        """Changes with the file, what it includes and its sub-recipes, and not with their line endings."""
        seen = set() if seen is None else seen
        seen.add(self.path)
        parts = list(self._template.sources.values())
        for entry in self.outline.sub_recipes:
            try:
                if (sub := self.sub_recipe_file(entry)).path not in seen:
                    parts.append(sub.version(seen))
            except InputError:
                parts.append("unreadable")
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    def _typed(self, texts: Mapping[str, str]) -> dict[str, Any]:
        values = {one.key: one.value_of(texts[one.key]) for one in self.outline.parameters}
        if wrong := [one for one in self.outline.parameters if values[one.key] is None]:
            lines = (f'{self.path}: "{one.key}" must be {one.expects}, not "{texts[one.key][:80]}".' for one in wrong)
            fields = {f"params.{one.key}": f"must be {one.expects}." for one in wrong}
            raise InputError("\n".join(lines), fields=fields)
        return values

    def _with_values(self, title: str, params: Mapping[str, Any]) -> str:
        """In a title, a parameter's key in capitals stands for its value, if that is short and on one line."""
        keys = {one.key.upper(): one.key for one in self.outline.parameters if one.input_type != "file"}
        texts = {word: as_text(params[key]) for word, key in keys.items()}
        # A part of a secret would no longer be masked, so a value is never cut.
        shown = {word: text for word, text in texts.items() if len(text) <= TITLE_VALUE and text.isprintable()}
        return re.sub(r"\w+", lambda word: shown.get(word[0]) or word[0], title)

    def _with_folder(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {**values, "recipe_dir": str(self.path.parent)}

    def _parse(self, text: str) -> dict[str, Any]:
        if len(text) > MAX_BYTES:
            raise InputError(f"{self.path} renders to more than {MAX_BYTES:,} characters. Make it smaller.")
        is_json = self.path.suffix.lower() == ".json"
        document = parse_document(text, str(self.path), is_json, MAX_DEPTH, MAX_BYTES, spelled=True)
        if isinstance(document, dict) and isinstance(document.get("recipe"), dict):
            document = document["recipe"]
        if not isinstance(document, dict):
            raise InputError(f"{self.path}: a recipe is a mapping with a title, a description and a prompt.")
        return {key: plain(value) if key in TYPED_FIELDS else value for key, value in document.items()}

    def _problems(self) -> Iterator[str]:
        outline, template = self.outline, self._template
        keys = Counter(one.key for one in outline.parameters)
        names = Counter(valid_name(one.name) for one in outline.sub_recipes)
        referred = params_in(outline.plan)
        yield from (f'the parameter "{key}" is declared twice.' for key, times in keys.items() if times > 1)
        yield from (f'two sub-recipes are named "{name}".' for name, times in names.items() if times > 1)
        for name in sorted((template.free - {"recipe_dir"} | referred) - set(keys)):
            yield f'"{name}" is used, and is not among the `parameters`.{did_you_mean(name, keys)}'
        for key in (key for key in keys if key not in template.used | referred):
            yield f'the parameter "{key}" is not used. Write {{{{ {key} }}}} where it belongs, or remove it.'
        is_said = outline.plan or outline.prompt.strip() or outline.instructions.strip()
        if not is_said and len(template.sources) == 1:
            yield "a recipe needs a `prompt`, `instructions` or a `plan`."

    def _check_schema(self, schema: dict[str, Any] | None) -> None:
        try:
            validator_for(schema or {}, Draft202012Validator).check_schema(schema or {})
        except SchemaError as error:
            raise InputError(f"{self.path}: response.json_schema is no JSON Schema: {error.message}.") from None

    def _plan(self, marked: Any, rendering: Rendering, params: dict[str, Any], title: str) -> Plan:
        """Adds to `params` each value that is no parameter itself, such as `{{ name | upper }}`."""

        def reference_to(value: Any) -> str:
            same = (key for key, known in params.items() if type(known) is type(value) and repr(known) == repr(value))
            params[key := next(same, f"_{len(params)}")] = value
            return str(Reference("params", (key,)))

        def referring(text: str) -> str:
            return rendering.filled(text, reference_to)

        def precondition(text: str) -> str:
            is_words = "${" not in text and condition_problem(referring(text), ())
            return rendering.filled(text) if is_words else referring(text)

        def filled(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: map_texts(one, fills[key]) if key in fills else filled(one) for key, one in value.items()}
            return list(map(filled, value)) if isinstance(value, list) else map_texts(value, rendering.filled)

        fills = dict.fromkeys(_HOLD_REFERENCES, referring) | {"requires": precondition}
        written = _with_keys_filled(filled({"steps": marked} if isinstance(marked, list) else marked), rendering)
        plan, problems = plan_in({"goal": title, **written}, self.path)
        if problems:
            raise InputError("\n".join(f"{self.path}, plan, {problem}" for problem in problems))
        return plan


def _with_keys_filled(value: Any, rendering: Rendering) -> Any:
    if isinstance(value, dict):
        return {rendering.filled(key): _with_keys_filled(inner, rendering) for key, inner in value.items()}
    return [_with_keys_filled(inner, rendering) for inner in value] if isinstance(value, list) else value
