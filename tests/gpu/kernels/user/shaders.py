"""Small shaders for the tests."""


def shader(declarations, body, count="1 << 30"):
    """`body` runs in thread `i`, for each `i` below `count`."""
    return f"""#version 450
{declarations}
void main() {{
    int i = int(gl_GlobalInvocationID.x);
    if (i >= {count}) return;
    {body}
}}
"""


def from_a_to_b(body, source="sfp", result="sfp", more=""):
    """With the buffers `a` and `b`, and a thread for each element of `b`."""
    buffers = f"""
layout(binding = 0) readonly buffer A {{ {source} a[]; }};
layout(binding = 1) writeonly buffer B {{ {result} b[]; }};
{more}"""
    return shader(buffers, body, "b.length()")
