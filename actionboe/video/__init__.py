"""Pictures in and out: clips, decoding, resizing, writing and playing."""
