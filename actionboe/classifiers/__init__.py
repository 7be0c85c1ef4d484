"""From vectors to scores for each class."""
