"""The columns that a model adds to a table."""

from nearfit.tables.write import NewColumns as NewColumns
