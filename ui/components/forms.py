"""The one way to build a form.

A field shows what is stored until a person changes it, and again after a save. A refusal keeps what they typed, and its
cause stands beside the field at fault until that is changed.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Any

import streamlit as st

from forethought import InputError
from forethought.ui.components.actions import draw_outcome
from forethought.ui.components.html import show
from forethought.ui.visit import Outcome, current_visit


class Values(dict[str, Any]):
    """What was submitted, by field."""

    stored: dict[str, Any]
    # What was stored when the person began to change it.
    began: dict[str, Any]

    @property
    def changed(self) -> dict[str, Any]:
        """Saving only these leaves alone what someone else has changed meanwhile."""
        return {name: value for name, value in self.items() if value != self.stored[name]}


Save = Callable[[Values], Outcome | str | None]


@dataclass
class _State:
    # What each field was last given as stored.
    stored: dict[str, Any] = field(default_factory=dict)
    began: dict[str, Any] = field(default_factory=dict)
    # How often each field has been drawn anew, because what is stored was changed from elsewhere.
    renewals: Counter[str] = field(default_factory=Counter)
    # The fields that are to show what is stored, whatever they hold.
    saved: set[str] = field(default_factory=set)
    # The value that was refused, and why.
    errors: dict[str, tuple[Any, str]] = field(default_factory=dict)


class Form:
    """A field is named as `InputError.fields` names it. `also` gives its other names, and "" stands for no name."""

    def __init__(self, key: str, live: bool) -> None:
        self.key = key
        self._live = live
        self._visit = current_visit()
        self._state: _State = self._visit.kept.setdefault(f"form-{key}", _State())
        self._labels: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._kinds: dict[str, str] = {}

    def text(self, name: str, label: str, stored: str = "", **options: Any) -> str:
        return str(self._field("text", st.text_input, name, label, stored, **options))

    def area(self, name: str, label: str, stored: str = "", **options: Any) -> str:
        # A browser has only this line end.
        stored = stored.replace("\r\n", "\n").replace("\r", "\n")
        return str(self._field("area", partial(st.text_area, height="content"), name, label, stored, **options))

    def switch(self, name: str, label: str, stored: bool, **options: Any) -> bool:
        return bool(self._field("switch", st.toggle, name, label, stored, **options))

    def day(self, name: str, label: str, stored: date | None, **options: Any) -> date | None:
        widget = partial(st.date_input, min_value=date.min, max_value=date.max, format="YYYY-MM-DD")
        day: date | None = self._field("day", widget, name, label, stored, **options)
        return day

    def choice(self, name: str, label: str, choices: Sequence[str], stored: str | None, **options: Any) -> str | None:
        def widget(label: str, value: str | None, **options: Any) -> str | None:
            return st.selectbox(label, choices, choices.index(value) if value in choices else None, **options)

        chosen: str | None = self._field("choice", widget, name, label, stored, **options)
        return chosen

    def submit(self, label: str, save: Save, *, about: str = "", resets: bool = True, **look: Any) -> None:
        """`resets` is for a button after which the fields show what is stored, which for a new thing is nothing."""
        button = st.button if self._live else st.form_submit_button
        button(label, key=f"{label}-{self.key}{about}", on_click=self._submit, args=(label, save, resets), **look)

    def values(self) -> Values:
        """Of a form that is not live, the server knows only what was last submitted."""
        # Unlike any other use of the session's state, this cannot be cut short.
        given, state = st.session_state.to_dict(), self._state
        values = Values({name: given.get(self._key_of(name), state.stored[name]) for name in self._labels})
        values.stored, values.began = dict(state.stored), dict(state.began)
        return values

    def _submit(self, label: str, save: Save, resets: bool) -> None:
        values, state = self.values(), self._state

        def work() -> Outcome | str | None:
            state.errors = {}
            try:
                said = save(values)
            except InputError as error:
                state.errors = {name: (values[name], cause) for name, cause in self._by_field(error).items()}
                if state.errors:
                    return None
                raise
            state.saved = set(values) if resets else set()
            return said

        self._visit.perform(self.key, (self.key, label, dict(values)), work)
        if state.errors:
            self._visit.may_repeat()

    def _by_field(self, error: InputError) -> dict[str, str]:
        found = {self._names[name]: cause for name, cause in error.fields.items() if name in self._names}
        if not found and "" in self._names:
            return {self._names[""]: error.cause}
        labels = {name: self._labels[name].removesuffix(" (required)").strip("`") for name in found}
        return {name: f"“{labels[name]}” {cause}" if cause[0].islower() else cause for name, cause in found.items()}

    def _field(
        self,
        kind: str,
        widget: Callable[..., Any],
        name: str,
        label: str,
        stored: Any,
        *,
        hint: str = "",
        also: Sequence[str] = (),
        save: Save | None = None,
        **options: Any,
    ) -> Any:
        """In a live form, `save` is called whenever it is changed."""
        state = self._state
        self._labels[name], self._kinds[name] = label, kind
        self._names |= dict.fromkeys([name, *also], name)
        held = st.session_state.get(self._key_of(name), stored)
        if held != stored and name in state.saved:
            st.session_state[self._key_of(name)] = held = stored
        elif held != stored and held == state.stored.get(name, held):
            # The browser would show a value that is sent to the same widget, and yet submit what was typed before.
            state.renewals[name], held = state.renewals[name] + 1, stored
        if held == stored:
            state.began[name] = stored
        state.stored[name] = stored
        state.saved.discard(name)
        if save:
            options |= {"on_change": self._submit, "args": (label, save, True)}
        with st.container(gap="xxsmall"):
            value = widget(label, held, key=self._key_of(name), **options)
            if (error := state.errors.get(name)) and error[0] == value:
                show("field_error", text=error[1])
            if hint:
                show("hint", text=hint)
        return value

    def _key_of(self, name: str) -> str:
        return f"{self.key}.{name}.{self._kinds[name]}.{self._state.renewals[name]}"


@contextmanager
def form(key: str, *, live: bool = False, enter_submits: bool = True, width: Any = "stretch") -> Iterator[Form]:
    """A `live` one redraws the page as each field is left. Any other tells the server nothing until it is submitted."""
    if live:
        frame = st.container(key=f"form-{key}", width=width)
    else:
        frame = st.form(f"form-{key}", border=False, enter_to_submit=enter_submits, width=width)
    with frame:
        yield Form(key, live)
        draw_outcome(key)
