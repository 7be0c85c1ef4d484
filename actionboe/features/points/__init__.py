"""The two papers' interest points: detectors, descriptors and the actor's body."""
