"""Finding out how an unknown model is used, by running it on pictures whose contents are known."""
