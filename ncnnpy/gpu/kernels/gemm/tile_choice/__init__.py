"""Which kernel and which tile a product gets: the one that `ncnnpy tune` measured, or else the cheapest by estimate."""
