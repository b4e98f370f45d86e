"""Models that carry state from one frame of a video to the next."""
