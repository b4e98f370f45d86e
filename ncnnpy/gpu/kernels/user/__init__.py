"""Users' kernels: compiling ncnn's dialect of GLSL, and fitting a layer's arguments to what the shader declares."""
