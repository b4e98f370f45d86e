"""Pictures: reading them, fitting them to a model, drawing on them and writing them."""
