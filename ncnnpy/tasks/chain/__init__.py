"""Chains: a second model runs on each box that the first one finds."""
