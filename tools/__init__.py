"""Scripts for developing ncnnpy. They are not installed."""
