"""Whole methods, from clips to calibrated labels, and their saved form."""
