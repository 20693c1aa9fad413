"""What every reader gives: rows of text, in which a cell that had a type of its own keeps it."""

from dataclasses import dataclass
from decimal import Decimal
from typing import ClassVar

TEXT, NUMBER, BOOLEAN, MOMENT, TIME, DURATION, NESTED = "snbmtdj"


class Typed(str):
    """A value that is no text, spelled as SQL casts it."""

    tag: ClassVar[str]


class Number(Typed):
    tag = NUMBER


class Boolean(Typed):
    tag = BOOLEAN


class Moment(Typed):
    tag = MOMENT


class Time(Typed):
    tag = TIME


class Duration(Typed):
    tag = DURATION


@dataclass(slots=True)
class Row:
    line: int
    cells: list[str]
    follows_gap: bool = False

    @property
    def filled(self) -> list[str]:
        return [cell for cell in map(str.strip, self.cells) if cell]

    @property
    def extent(self) -> int:
        """The number of cells up to the last that holds something."""
        return max((index for index, cell in enumerate(self.cells, start=1) if cell.strip()), default=0)


def tagged(cell: str) -> str:
    """The cell as it is staged: its type's letter, and then its text."""
    return (cell.tag if isinstance(cell, Typed) else TEXT) + cell


def fits_a_float(number: str | Decimal) -> bool:
    return Decimal(repr(float(number))) == Decimal(number)
