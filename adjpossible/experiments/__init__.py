"""Ensembles and parameter sweeps, on local cores or on a cluster."""

from .checkpoint import EarlierVersionWarning
from .ensembles import Ensemble, Run, ensemble
from .sweep_store import read_sweep
from .sweeps import FailedRunWarning, sweep

__all__ = [
    "EarlierVersionWarning",
    "Ensemble",
    "FailedRunWarning",
    "Run",
    "ensemble",
    "read_sweep",
    "sweep",
]
