"""Pretrained models by name: fetched from their makers, converted if need be, and kept in the user's cache."""
