"""The graph of primitives: what layers lower to, and what back ends run."""
