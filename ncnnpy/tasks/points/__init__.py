"""The points of one face or body that fills the picture, from heat maps or from a vector."""
