"""The default method's features: optical flow, and histograms where things move."""
