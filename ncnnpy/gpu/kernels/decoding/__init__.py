"""Kernels for decoders, which make one token at a time, and weights that stay as their file stores them."""
