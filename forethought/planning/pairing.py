"""Says which call a reference means, when the model has given several calls one name."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle

from forethought.planning.replies import WrittenCall
from forethought.state.references import Reference, join, map_texts, references_in, split


def pair_up(calls: list[WrittenCall], only_looks: Callable[[str], bool]) -> tuple[list[WrittenCall], bool]:
    """The calls with each such reference settled, and whether all were. They end before one that cannot be."""
    calls = list(calls)
    for place, call in enumerate(calls):
        batch = _batch(calls, place)
        if len(batch) < 2:
            continue
        end = next((n for n in range(batch[-1] + 1, len(calls)) if calls[n].name == call.name), len(calls))
        users = [n for n in range(batch[-1] + 1, end) if uses_of(calls[n], call.name)]
        if not users:
            continue
        names = [f"{call.name}_{number + 1}" for number in range(len(batch))]
        for n, name in zip(batch, names, strict=True):
            calls[n] = replace(calls[n], name=name)
        settled = {n: _settle(calls, users, n, call.name, names, only_looks) for n in users}
        cut = next((n for n in users if not settled[n]), len(calls))
        rest, whole = pair_up([one for n in range(cut) for one in settled.get(n, [calls[n]])], only_looks)
        return rest, whole and cut == len(calls)
    return calls, True


def _batch(calls: list[WrittenCall], first: int) -> list[int]:
    """The places of the calls with this one's name, up to the first use of that name."""
    places, name = [first], calls[first].name
    for place in range(first + 1, len(calls)):
        if uses_of(calls[place], name):
            break
        if calls[place].name == name and all(calls[place] != calls[other] for other in places):
            places.append(place)
    return places


def _settle(
    calls: list[WrittenCall],
    users: list[int],
    place: int,
    shared: str,
    names: list[str],
    only_looks: Callable[[str], bool],
) -> list[WrittenCall]:
    call = calls[place]
    alike = [n for n in users if calls[n].tool == call.tool]
    if len(alike) == len(names):
        return [_renamed(call, shared, [names[alike.index(place)]])]
    if set(Counter(uses_of(call, shared)).values()) == {len(names)}:
        return [_renamed(call, shared, names)]
    return [_renamed(call, shared, [name]) for name in names] if only_looks(call.tool) else []


def uses_of(call: WrittenCall, name: str) -> list[str]:
    return [str(reference) for reference in references_in(call.args, [name]) if reference.name == name]


def _renamed(call: WrittenCall, shared: str, names: list[str]) -> WrittenCall:
    """Each repeat of a reference takes the next of the names."""
    turns = {written: cycle(names) for written in uses_of(call, shared)}

    def rename(piece: str | Reference) -> str | Reference:
        if isinstance(piece, Reference) and piece.name == shared:
            return Reference(next(turns[str(piece)]), piece.path)
        return piece

    return replace(call, args=map_texts(call.args, lambda text: join(list(map(rename, split(text, [shared]))))))
