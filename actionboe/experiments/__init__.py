"""Measuring methods fairly: protocols, evaluation and sweeps."""
