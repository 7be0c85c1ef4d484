"""From a clip's features to vectors, by a vocabulary learned on the training clips."""
