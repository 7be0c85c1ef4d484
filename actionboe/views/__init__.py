"""Looking inside a fitted model: its words, expressions, cubes and atoms."""
