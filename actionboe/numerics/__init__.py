"""Tuned arithmetic: the kernel decorator, vectors, filters, nearest search and k-means."""
