"""From a schedule to results: pipelines, weights on the device, recorded commands, and the copies in and out."""
