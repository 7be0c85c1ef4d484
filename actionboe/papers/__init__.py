"""The figures and tables of the two papers."""
