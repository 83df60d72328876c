"""Read the tables that pefacts exports, as pandas DataFrames and DuckDB views."""

from pefacts.command import analyze
from pefacts.errors import PefactsError
from pefacts.facts import Facts, load
from pefacts.schema import Column, Relation
from pefacts.source import ColouredSource

__all__ = ["ColouredSource", "Column", "Facts", "PefactsError", "Relation", "analyze", "load"]
