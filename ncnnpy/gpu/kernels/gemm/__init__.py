"""Convolutions and matrix products: their kernel families, and the choice of a tile for each product."""
