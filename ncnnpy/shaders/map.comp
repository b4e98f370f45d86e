#version 450
// An element-wise expression of strided tensors. With no instructions it is a copy, which is how tensors are
// uploaded, downloaded, and moved between layouts and element types.
//
// Binding 1 is the first operand, and the epilogue has the rest. A thread takes WIDTH values of the last axis.

#include "epilogue.glsl"

SETTING(WIDTH, 0)  // 4, or 1 if the result cannot be stored as vectors: then neighbouring threads write neighbours

void work() {
    Position at;
    if (!locate(threadId(), WIDTH, at)) return;
    int count = WIDTH == 1 ? 1 : nearExtent().w - at.near.w;
    finish(at, load1(address1(at), count), count);
    reportOverflow();
}
