"""Renders a recipe's text in Jinja's sandbox.

goose pastes each value into the YAML, where a quote or a line break can add keys. Here each `{{ ... }}` leaves a
marker, and the value takes its place only after the YAML has been parsed.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import ChainableUndefined, DictLoader, StrictUndefined, TemplateSyntaxError, meta, nodes
from jinja2.exceptions import SecurityError
from jinja2.runtime import BlockReference, Context, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment

from forethought.config.documents import MAX_BYTES, read_text
from forethought.errors import InputError
from forethought.state.references import as_text, map_texts
from forethought.state.scalars import Spelled, plain
from forethought.tools.workspace import Workspace

MOST_FILES = 50
MOST_REPEATS = 100_000
MOST_CHARACTERS = 5 * MAX_BYTES

# Private-use characters, which YAML takes anywhere and no change of case alters.
_MARKER = re.compile("\uf8f0([0-9]+)\uf8f1")
_RAW_OR_OUTPUT = re.compile(
    r"(?s:\{%[-+]?\s*raw\s*[-+]?%\}.*?(?:\{%[-+]?\s*endraw\s*[-+]?%\}|\Z))"
    r"""|(?P<output>\{\{(?>"[^"\n]{0,500}"|'[^'\n]{0,500}'|[^\n]){0,500}?\}\})"""
)


class UnfitValue(InputError):
    """The template may be sound, and render with other values."""


@dataclass(frozen=True)
class Rendering:
    """`text` has a marker for each of `values`."""

    text: str
    values: list[Any]

    def pieces(self, text: str) -> list[tuple[str, bool]]:
        """The parts of a parsed text, and whether each is a value."""
        parts = enumerate(_MARKER.split(text) if self.values else [text])
        return [(as_text(self.values[int(part)]), True) if place % 2 else (part, False) for place, part in parts]

    def filled(self, text: str, spell: Callable[[Any], str] = as_text) -> str:
        return _MARKER.sub(lambda marker: spell(self.values[int(marker[1])]), text) if self.values else text


class Template:
    """A file, with those that it extends or includes."""

    def __init__(self, path: Path, text: str | None = None) -> None:
        """`text` stands for what the file holds."""
        self._path = path
        self.sources: dict[str, str] = {}
        self._trees: list[nodes.Template] = []
        self._load(path.name, path, read_text(path) if text is None else text)

    @property
    def text(self) -> str:
        return self.sources[self._path.name]

    @property
    def used(self) -> set[str]:
        return self._names("load")

    @property
    def free(self) -> set[str]:
        return {name for tree in self._trees for name in meta.find_undeclared_variables(tree)} - self._names("store")

    def render(self, values: Mapping[str, Any], strict: bool = True) -> Rendering:
        for name in (name for name, value in values.items() if _MARKER.search(as_text(value))):
            raise InputError(f'The value of "{name}" has the private-use character U+F8F0. Remove it.')
        sandbox = _Sandbox({name: _literals_kept(text) for name, text in self.sources.items()}, strict)
        try:
            text = sandbox.get_template(self._path.name).render({name: _for_jinja(one) for name, one in values.items()})
        # A template can raise whatever Python's operators and methods do.
        except Exception as error:
            kind = InputError if isinstance(error, SecurityError | RecursionError) else UnfitValue
            raise kind(f"{self._path}: the template cannot be rendered: {error}.") from None
        return Rendering(text, sandbox.values)

    def _names(self, use: str) -> set[str]:
        return {name.name for tree in self._trees for name in tree.find_all(nodes.Name) if name.ctx == use}

    def _load(self, name: str, path: Path, text: str) -> None:
        text = self.sources[name] = re.sub(r"\r\n?", "\n", text)
        if "\uf8f0" in text:
            raise InputError(f"{path} has the private-use character U+F8F0. Remove it.")
        try:
            tree = _Sandbox({}, strict=True).parse(_literals_kept(text))
            meta.find_undeclared_variables(tree)
        except TemplateSyntaxError as error:
            raise InputError(f"{path}, line {error.lineno}: not a valid template: {error.message}") from None
        except RecursionError:
            raise InputError(f"{path}: the template is nested too deeply.") from None
        self._trees.append(tree)
        for other in meta.find_referenced_templates(tree):
            if other is None:
                raise InputError(f"{path}: `extends` and `include` take a file's name in quotes, and no variable.")
            if other not in self.sources:
                self._load(other, neighbour := self._neighbour(other), read_text(neighbour))

    def _neighbour(self, name: str) -> Path:
        folder = self._path.parent.resolve()
        path = (folder / name.replace("\0", "")).resolve()
        if not path.is_relative_to(folder) or Workspace(folder, folder).is_secret_file(path):
            raise InputError(f"{self._path} may include only files of its own folder that hold no secrets, not {name}.")
        if len(self.sources) >= MOST_FILES:
            raise InputError(f"{self._path} includes more than {MOST_FILES} files.")
        return path


def _literals_kept(text: str) -> str:
    """As in goose, a `{{ ... }}` on one line that is no expression stays as it is."""
    sandbox = _Sandbox({}, strict=True)

    def kept(found: re.Match[str]) -> str:
        try:
            sandbox.parse(found["output"] or "")
        except TemplateSyntaxError:
            return f"{{% raw %}}{found[0]}{{% endraw %}}"
        return found[0]

    return _RAW_OR_OUTPUT.sub(kept, text)


class _Typed:
    """A number or a boolean in a template. It also equals its text, as goose's recipes expect: `fast == "true"`."""

    given: Any

    def __str__(self) -> str:
        return as_text(self.given)

    def __eq__(self, other: object) -> bool:
        return bool(str(self) == other if isinstance(other, str) else plain(self.given) == plain(_given(other)))

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(str(self))


class _Whole(_Typed, int):
    pass


class _Real(_Typed, float):
    pass


def _for_jinja(value: Any) -> Any:
    if isinstance(number := plain(value), str):
        return value
    typed = _Real(number) if isinstance(number, float) else _Whole(number)
    typed.given = value
    return typed


def _given(value: Any) -> Any:
    """The inverse of `_for_jinja`."""
    if isinstance(value, dict):
        return {key: _given(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_given, value))
    return value.given if isinstance(value, _Typed) else value


class _Written(str):
    """What a block or a macro gives: the author's own YAML, whose values are markers already."""


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def __init__(self, sources: Mapping[str, str], strict: bool) -> None:
        undefined = StrictUndefined if strict else ChainableUndefined
        super().__init__(
            loader=DictLoader(sources), undefined=undefined, keep_trailing_newline=True, finalize=self._mark
        )
        self.values: list[Any] = []
        self._characters = 0
        self._repeats = 0
        # goose needs this filter to keep a value inside its block. Here it would add spaces to the value.
        self.filters["indent"] = lambda value, *args, **options: value
        self.filters["unmarked"] = lambda text: Rendering("", self.values).filled(text)
        # MiniJinja, which goose uses, has these too.
        self.filters |= {"split": str.split, "lines": str.splitlines, "bool": bool}
        self.tests |= {"startingwith": str.startswith, "endingwith": str.endswith}
        self.tests |= {"true": lambda one: _given(one) is True, "false": lambda one: _given(one) is False}
        self.tests["boolean"] = lambda one: isinstance(_given(one), bool)
        self.policies["json.dumps_function"] = lambda value, **options: json.dumps(plain(_given(value)), **options)
        self.globals = {"range": self._range, "dict": dict, "namespace": self.globals["namespace"]}

    def call(self, context: Context, callee: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self._spend(1)
        result = super().call(context, callee, *args, **kwargs)
        return _Written(result) if isinstance(callee, BlockReference | Macro) else result

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        numbers = [abs(side) for side in (left, right) if isinstance(side, int | float)]
        sizes = [len(side) for side in (left, right) if isinstance(side, str | list | tuple)]
        if (operator == "**" and max(numbers, default=0) > 1000) or (sizes and sizes[0] * sum(numbers) > MAX_BYTES):
            raise SecurityError("a value would be too large")
        return super().call_binop(context, operator, left, right)

    def _generate(self, source: nodes.Template, *args: Any, **options: Any) -> str:
        # The text of a `{% set %}` block is a value, which later expressions may look into.
        for block in (block for block in source.find_all(nodes.AssignBlock) if block.filter is None):
            block.filter = nodes.Filter(None, "unmarked", [], [], None, None, lineno=block.lineno, environment=self)
        return super()._generate(source, *args, **options)

    def _range(self, *bounds: int) -> range:
        self._spend(len(range(*bounds)))
        return range(*bounds)

    def _spend(self, repeats: int) -> None:
        self._repeats += repeats
        if self._repeats > MOST_REPEATS:
            raise SecurityError(f"it loops more than {MOST_REPEATS:,} times")

    def _mark(self, value: Any) -> str:
        if isinstance(value, _Written):
            return value
        value = _given(value)
        if isinstance(value, list | dict):
            value = json.loads(as_text(plain(value)))
        elif not isinstance(value, Spelled | int | float):
            value = str(value)
        # What a macro gave has markers in it.
        self.values.append(value := map_texts(value, Rendering("", self.values).filled))
        self._characters += len(as_text(value)) + 8
        if self._characters > MOST_CHARACTERS:
            raise SecurityError(f"it gives more than {MOST_CHARACTERS:,} characters")
        return f"\uf8f0{len(self.values) - 1}\uf8f1"
