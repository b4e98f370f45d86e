"""From ncnn's layers to primitives. `base` says what a layer is, and `builtin` has ncnn's own."""
