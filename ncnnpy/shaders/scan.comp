#version 450
// The running sum of binding 1 along the axis near.z, which the extents leave out.
// A thread walks that axis for four neighbouring lines.

#include "operands.glsl"

SETTING(LENGTH, 0)

void work() {
    Position at;
    if (!locate(threadId(), 4, at)) return;
    int count = nearExtent().w - at.near.w;
    vec4 sum = vec4(0);
    for (; at.near.z < param(LENGTH); at.near.z++) {
        sum += load1(address1(at), count);
        store(address0(at), sum, count);
    }
    reportOverflow();
}
