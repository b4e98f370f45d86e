"""What is known about a model besides its graph, from flags, a `card` or an `ultralytics` export, and the guesses."""
