"""Leaves out the rows that are totals of others.

Only a row that adds up is left out. Since 10, 20 and 30 add up by chance, its label or its digits must agree.
"""

from dataclasses import dataclass

import numpy as np
import regex
from numpy.typing import NDArray

from forethought.tools.builtin.tables.columns import Column, literal
from forethought.tools.builtin.tables.notes import Notes, lines_at, shown
from forethought.tools.builtin.tables.numbers import amounts
from forethought.tools.builtin.tables.sums import Flags, Floats, Ledger, Sum, group_heads

# These patterns are read by both DuckDB and the regex module.
WORDS = (
    r"(sub|sous|del|tussen|grand)?tota(l|ls|le|li|les|ux|is|al|lt)|(zwischen|gesamt|end|del)?summ[ae]|sum|som|soma|suma|"
    r"somme|(ins)?gesamt(betrag|ergebnis)?|i alt|yhteensä|kokku|razem|ogółem|celkem|spolu|összesen|ukupno|skupaj|"
    r"toplam|jumlah|tổng|итого?|всего|сумма|разом|всього|общо|σύνολο|(ال)?مجموع|(ال)?إجمالي|סה.כ|कुल|รวม|합계|소계|총계"
)
TOTAL = rf"(?i)(^|\PL)({WORDS})($|\PL)|[合小总總共][计計]|総計|^(all|overall|average|mean)$"
ONLY_TOTAL = regex.compile(rf"(?i)\W*(grand |sub.)?({WORDS}|[合小总總共総][计計])\W*")
# Under such a heading any word may be somebody's name.
TRADE_NAMES = regex.compile(r"(?i)compan(y|ies)|\bfirma?\b|brand|supplier|unternehmen|société|entreprise|empresa")


@dataclass(frozen=True)
class Rows:
    """What each row shows of being a total."""

    lines: NDArray[np.int64]
    values: Floats
    # It has a word for a total; it lacks the label that others have; it lacks one of several.
    named: Flags
    unlabelled: Flags
    sparse: Flags

    def __getitem__(self, chosen: slice | Flags) -> "Rows":
        return Rows(**{name: array[chosen] for name, array in vars(self).items()})


def drop_totals(columns: list[Column], unit: str) -> bool:
    """Whether any were deleted from the staged table. `unit` is what the file's rows are called."""
    table = StagedTable(columns)
    if not table.numbers:
        return False
    rows = table.rows()
    totals: list[int] = []
    doubts: list[int] = []

    def search(among: Rows, is_below: bool) -> None:
        among = among[~np.isin(among.lines, totals)] if totals else among
        if len(among.lines) > 1:
            certain, possible = _judge(table, among, is_below)
            totals.extend(among.lines[certain].tolist())
            doubts.extend(among.lines[possible].tolist())

    if rows.named[-1] and (heads := group_heads(rows.values)):
        totals += rows.lines[[*heads, -1]].tolist()
    else:
        search(rows, is_below=True)
        # A total above its rows is one below them, in the table turned over.
        search(rows[::-1], is_below=False)
    if not totals and (rows.named[0] or rows.unlabelled[0]):
        # A grand total at the top hides the subtotals below their groups.
        search(rows[1:], is_below=True)
        search(rows[::-1], is_below=False)
    notes = columns[0].notes
    if totals:
        totals.sort()
        skipped = f"skipped {lines_at(totals, unit)} ({table.brief(totals[0])}) as the sum of other rows"
        notes.add(f"{skipped}. To keep every row, select from {notes.all_rows}.")
    if doubts := sorted(set(doubts) - set(totals)):
        _note_kept(table, doubts, "it is the sum of other rows, perhaps by chance", unit, notes)
    elif odd := _named_but_no_sum(table, rows[~np.isin(rows.lines, totals)], bool(totals)):
        _note_kept(table, odd, "it is labelled as a total, but is no sum of the rows beside it", unit, notes)
    if totals:
        table.database.execute(f"DELETE FROM {table.name} WHERE line IN (SELECT unnest(?))", [totals])
    return bool(totals)


def _note_kept(table: "StagedTable", lines: list[int], cause: str, unit: str, notes: Notes) -> None:
    kept = f"kept {lines_at(lines, unit)} ({table.brief(lines[0])}) as data"
    notes.add(f"{kept}: {cause}. If it is a total, leave it out with WHERE.")


def _judge(table: "StagedTable", rows: Rows, is_below: bool) -> tuple[list[int], list[int]]:
    """The rows that are totals of those before them, and those that may be."""
    ledger, last = Ledger(rows.values), len(rows.lines) - 1
    is_last = np.arange(last + 1) == last
    marked = rows.named | rows.unlabelled

    def sums(candidates: Flags) -> list[Sum]:
        return list(ledger.sums(candidates | is_last, marked, rows.named))

    # Subtotals without a word for it must part the whole table between them.
    if rows.sparse[last] or marked[last]:
        found = sums(marked | rows.sparse)
        if len(found) > 1 and found[-1].row == last and _agree(found, rows):
            return [each.row for each in found], []
    found = sums(rows.named)
    if is_below and len(found) < 2 and (own := _by_own_word(table, rows, ledger)):
        return own, []
    verdicts = [(each.row, _verdict(table, rows, each, len(found) > 1, is_below)) for each in found]
    return [row for row, verdict in verdicts if verdict], [row for row, verdict in verdicts if verdict is None]


def _agree(found: list[Sum], rows: Rows) -> bool:
    """Whether the sums are most of the rows that look like them. Gaps in the data add up only now and then."""
    alike = rows.named | rows.unlabelled | (rows.sparse & rows.sparse[[each.row for each in found]].any())
    return 3 * len(found) > 2 * int(alike.sum()) and all(each.is_mostly_sums for each in found)


def _by_own_word(table: "StagedTable", rows: Rows, ledger: Ledger) -> list[int]:
    """Subtotals in any language: the rows that share a word with one of the last two, if every one adds up."""
    last = len(rows.lines) - 1
    for row in (last, last - 1):
        if not ledger.ends_a_group(row):
            continue
        for word in regex.findall(r"\pL[\pL\pM]+", " ".join(table.labels(rows.lines[row])))[:4]:
            sharing = np.isin(rows.lines, table.lines_with(word))
            candidates = sharing | (np.arange(last + 1) == last)
            found = [each.row for each in ledger.sums(candidates, sharing, np.zeros_like(sharing))]
            if sharing.sum() > 1 and found == np.flatnonzero(candidates).tolist():
                return found
    return []


def _verdict(table: "StagedTable", rows: Rows, found: Sum, has_peers: bool, is_below: bool) -> bool | None:
    """Whether a row that adds up is a total, or None if the file does not show."""
    if rows.named[found.row] and (has_peers or found.is_beyond_chance):
        return True
    labels = table.labels(rows.lines[found.row])
    if rows.named[found.row]:
        is_plain = any(map(ONLY_TOTAL.fullmatch, labels)) or (found.is_mostly_sums and found.terms > 1)
        # Among other rows, a word for a total may be part of a name, as in Dim sum.
        after = slice(found.row + 1, None)
        if (~np.isnan(rows.values[after]).all(axis=1) & ~rows.named[after]).any():
            is_plain = len(labels) == 1 and not found.misses and bool(ONLY_TOTAL.fullmatch(labels[0]))
        return True if is_plain and not table.lists_trade_names else None
    if not found.is_mostly_sums and not found.is_beyond_chance:
        return False
    if has_peers and is_below:
        return True
    if rows.unlabelled[found.row] and rows.unlabelled.sum() == 1:
        return None if found.values == [3] else True
    # The same, where the amounts stand before the labels.
    if not labels and not found.misses and found.values[0] != 3 and rows.sparse[found.row] and rows.sparse.sum() == 1:
        return True
    # A total has no date, no id and no second label, and shares its label with no other row.
    is_like_data = len(labels) > 1 or any(
        regex.search(r"\d|^[A-Za-z]$", label) or len(table.lines_with(label, whole=True)) > 1 for label in labels
    )
    if found.is_beyond_chance:
        # A first row is often shared out among the others, as a salary is in a budget.
        return True if is_below and not is_like_data and (labels or not found.misses) else None
    # 1, 2, 3 and 30, 20, 10 are everyday data.
    is_everyday = found.terms == 2 and (found.values[0] == 3 or not table.texts or not is_below)
    return False if is_like_data or is_everyday else None


def _named_but_no_sum(table: "StagedTable", rows: Rows, has_totals: bool) -> list[int]:
    lines: list[int] = rows.lines[rows.named & ~np.isnan(rows.values).all(axis=1)].tolist()
    if not lines or has_totals:
        return lines
    if table.lists_trade_names:
        return []
    if any(map(ONLY_TOTAL.fullmatch, table.labels(lines[0]))):
        return lines
    return [line for line in lines[-1:] if line == rows.lines[-1]]


class StagedTable:
    def __init__(self, columns: list[Column]) -> None:
        self.columns, self.database, self.name = columns, columns[0].database, columns[0].table
        sizes = [(column, amounts(column)) for column in columns if column.samples]
        self.numbers = [sql for _, sql in sizes if sql]
        self.texts = [column for column, sql in sizes if not sql]
        self.lists_trade_names = any(TRADE_NAMES.search(column.name) for column in self.texts[:1])

    def rows(self) -> Rows:
        named = [
            f"length({column.key}) < 60 AND regexp_matches({column.written}, {literal(TOTAL)})"
            for column in self.columns
            if column.is_free_text or any(regex.search(TOTAL, value) for value in column.values)
        ]
        blank = [f"coalesce(trim({column.written}), '') = ''" for column in self.texts]
        # A number in the first column labels its row, as an id or a year does.
        first = self.columns[0]
        unlabelled = [" AND ".join([*blank, f"coalesce(trim({first.written}), '') = ''"])] if blank else []
        # A word or a gap among the years, dates or ids of the first column.
        if first.mostly_matches(r".*\d.*") and len(self.columns) > 1:
            unlabelled.append(rf"NOT regexp_matches(coalesce({first.written}, ''), '\d')")
        flags = [f"coalesce({' OR '.join(tests) or 'false'}, false)" for tests in (named, unlabelled, blank)]
        numbers = [f"CASE WHEN abs({sql}) < 1e100 THEN {sql} ELSE 'nan'::DOUBLE END" for sql in self.numbers]
        selected = ", ".join(f"{sql} AS v{place}" for place, sql in enumerate(["line", *flags, *numbers]))
        lines, *arrays = self.database.execute(f"SELECT {selected} FROM {self.name}").fetchnumpy().values()
        is_named, is_unlabelled, is_sparse = (np.asarray(array, bool) for array in arrays[:3])
        return Rows(np.asarray(lines), np.column_stack(arrays[3:]), is_named, is_unlabelled, is_sparse)

    def labels(self, line: int) -> list[str]:
        """The row's cells that are no numbers."""
        labels = self._cells(self.texts, line)
        return labels or [cell for cell in self._cells(self.columns, line) if regex.search(r"\pL\pL", cell)]

    def brief(self, line: int) -> str:
        return shown(", ".join(self._cells(self.columns, line)))

    def lines_with(self, text: str, whole: bool = False) -> list[int]:
        test = "trim({}) = $1" if whole else "contains({}, $1)"
        tests = " OR ".join(test.format(column.written) for column in self.columns)
        return [
            line for (line,) in self.database.execute(f"SELECT line FROM {self.name} WHERE {tests}", [text]).fetchall()
        ]

    def _cells(self, columns: list[Column], line: int) -> list[str]:
        selected = ", ".join(["NULL", *(column.written for column in columns)])
        cells = self.database.execute(f"SELECT {selected} FROM {self.name} WHERE line = {line}").fetchall()[0]
        return [cell.strip() for cell in cells if cell and cell.strip()]
