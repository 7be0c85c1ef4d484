"""Features from frozen pretrained models."""
