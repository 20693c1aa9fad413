"""Finds the rows of a matrix that are the sum of the rows above them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

# A total of subtotals may reach back over this many of them, or else over all.
MAX_GROUPS = 60
MAX_BATCH = 1024
MAX_LEVELS = 4
# Rounding explains no larger gap than this share of the total.
MAX_ROUNDING = 0.015


@dataclass(frozen=True)
class Sum:
    row: int
    # How many rows it adds up, and its values in the columns that do add up.
    terms: int
    values: list[float]
    # How many of its numbers are no sum, as an average or a year is none.
    misses: int

    @property
    def is_mostly_sums(self) -> bool:
        return len(self.values) >= self.misses

    @property
    def is_beyond_chance(self) -> bool:
        """Of three rows in even steps the third is a sum, so that takes more rows, and digits that agree."""
        digits = sum(len(f"{abs(value):.12g}".replace(".", "").strip("0")) for value in self.values)
        return self.terms >= 3 and digits - self.misses >= 3


class Ledger:
    """A table's numbers, with NaN for an empty cell."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        self.above = np.zeros((len(values) + 1, values.shape[1]))
        np.cumsum(np.nan_to_num(values, copy=True), axis=0, out=self.above[1:])
        self.unit = _unit(values[:1000]).min(axis=0)

    def sums(self, candidates: Flags, marked: Flags, named: Flags) -> Iterator[Sum]:
        """The candidates that add up all the rows since the start, or since an earlier one.

        A marked row's whole numbers may be rounded. A named row may add up a single row, or nothing but zeros.
        """
        rows = np.flatnonzero(candidates)
        # For each place where a group may start: the count and the sum of the data above it.
        counts, starts = [0], [self.above[0]]
        found, found_sum = 0, self.above[0]
        place, size = 0, 1
        while len(batch := rows[place : place + size]):
            groups = [*range(len(counts) - 1, max(len(counts) - MAX_GROUPS, 0), -1), 0]
            terms = (batch - found)[:, None] - np.array([counts[group] for group in groups])
            above = (self.above[batch] - found_sum)[:, None] - np.array([starts[group] for group in groups])
            values = self.values[batch][:, None]
            equal = np.abs(values - above) <= self._tolerance(batch, terms, marked[batch])
            telling = equal & (values != 0)
            is_copy = (equal | np.isnan(values)).all(axis=2) & equal.any(axis=2) & named[batch][:, None]
            hits = np.argwhere(((terms > 1) & telling.any(axis=2)) | ((terms > 0) & is_copy))
            if not len(hits):
                place, size = place + size, min(size * 2, MAX_BATCH)
                continue
            index, nearest = hits[0]
            row, own = int(batch[index]), values[index, 0]
            misses = int((~equal[index, nearest] & ~np.isnan(own)).sum())
            yield Sum(row, int(terms[index, nearest]), own[telling[index, nearest]].tolist(), misses)
            found, found_sum = found + 1, found_sum + np.nan_to_num(own)
            del counts[groups[nearest] + 1 :], starts[groups[nearest] + 1 :]
            counts.append(row + 1 - found)
            starts.append(self.above[row + 1] - found_sum)
            place, size = place + int(index) + 1, 1

    def ends_a_group(self, row: int) -> bool:
        """Whether the row is the sum of any two or more rows right above it."""
        above = self.above[row] - self.above[max(row - 10_000, 0) : max(row - 1, 0)]
        return bool((np.isclose(above, self.values[row], rtol=1e-9) & (self.values[row] != 0)).any())

    def _tolerance(self, batch: NDArray[np.intp], terms: NDArray[np.intp], marked: Flags) -> Floats:
        values = self.values[batch]
        own = np.where(marked[:, None], _unit(values), self.unit)
        rounding = (own[:, None] + self.unit * terms[:, :, None]) / 2
        limit = np.abs(values) * np.where(marked[:, None], MAX_ROUNDING, np.where(self.unit < 1, 1e-3, 0))
        noise = 1e-12 * (np.abs(self.above[batch]) + 1)
        return np.asarray(np.minimum(rounding, limit[:, None]) + noise[:, None])


def group_heads(values: Floats) -> list[int]:
    """The subtotals of a pivot table, where each stands above its group and the last row is the grand total.

    Every level adds up to the grand total once, which tells how many levels there are.
    """
    amounts = np.nan_to_num(values)
    body, total = amounts[:-1], amounts[-1]
    for levels in range(2, MAX_LEVELS + 1):
        summed = np.isclose(body.sum(axis=0), levels * total, rtol=1e-9) & (total != 0)
        heads: list[int] = []
        # What each open group still lacks, outermost first.
        lacking: list[Floats] = []
        rows = np.flatnonzero(body[:, summed].any(axis=1)).tolist()
        for row in rows:
            own = body[row, summed]
            if lacking:
                lacking[-1] = lacking[-1] - own
            if len(lacking) < levels - 1:
                heads.append(row)
                lacking.append(own)
                continue
            while lacking and np.abs(lacking[-1]).max() < 1e-6:
                lacking.pop()
        # Rows that merely repeat a value are no groups.
        if not lacking and len(heads) < (levels - 1) * (len(rows) - len(heads)):
            return heads
    return []


def _unit(values: Floats) -> Floats:
    """The last decimal place that each value uses."""
    unit = np.zeros_like(values)
    for places in range(4, -1, -1):
        unit[~(np.abs(np.round(values, places) - values) > 1e-9)] = 10.0**-places
    return unit
