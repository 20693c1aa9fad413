"""SQL over tables. A file is read into rows, staged as text, rid of its totals, and typed column by column."""

from forethought.tools.builtin.tables.loading import TABLE_SUFFIXES
from forethought.tools.builtin.tables.query import describe_table, query_table

__all__ = ["TABLE_SUFFIXES", "describe_table", "query_table"]
