"""The task that makes a picture from a picture, in tiles if it is large."""
