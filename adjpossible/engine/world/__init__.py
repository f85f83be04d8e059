"""Urns, elements and values, with the operations on them, independent of any strategy."""
