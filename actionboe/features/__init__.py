"""From a clip to `Features`: what all extractors share, and their cache."""
