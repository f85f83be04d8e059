"""Saved runs on disk. They consist of Parquet and JSON, and contain no executable code."""

from .directory import FORMAT, read_run, read_table, report_corruption, write_run
from .format1 import convert_format1
from .serialization import Decoder, Encoder, get_attributes, set_attribute

__all__ = [
    "FORMAT", "Decoder", "Encoder", "convert_format1", "get_attributes", "read_run", "read_table",
    "report_corruption", "set_attribute", "write_run",
]  # fmt: skip
