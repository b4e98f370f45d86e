"""Where the numbers of the cost model come from: a sweep of tiles on a device, and a fit to its times."""
