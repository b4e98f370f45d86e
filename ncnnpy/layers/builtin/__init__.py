"""ncnn's layers by family. Importing a family registers its layers, and `layers.registry` does so when needed."""
