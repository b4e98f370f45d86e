#version 450
// Picks positions along one axis. Binding 1 is the source, with that axis as far.x, which the extents leave out, and
// binding 2 the positions, as floats, broadcast to the result's shape. A thread takes WIDTH values of the last axis.

#include "operands.glsl"

SETTING(WIDTH, 0)  // 1 if the positions vary along the last axis, else 4
SETTING(LENGTH, 1)

void work() {
    Position at;
    if (!locate(threadId(), WIDTH, at)) return;
    int count = WIDTH == 1 ? 1 : nearExtent().w - at.near.w;
    // Clamped again as an integer, since NaN survives the first clamp on some devices.
    int last = param(LENGTH) - 1;
    int position = clamp(int(clamp(read2(address2(at)), 0.0, float(last))), 0, last);
    store(address0(at), load1(address1(at) + position * farStrides1().x, count), count);
    reportOverflow();
}
