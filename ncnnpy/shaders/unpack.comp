#version 450
// Weights in blocks of a few bits, as floats. A product with many rows reads those, just after they are made.
//
// The result is near = (-, -, column, depth). A thread takes eight of the depth, for four columns.

#include "operands.glsl"
#include "blocks.glsl"

void work() {
    int index = threadId(), eighth = peel(index, eighths()), column = 4 * index;
    if (column >= nearExtent().z) return;
    Eight eight = eightAt(column, eighth);
    [[unroll]] for (int first = 0; first < 8; first += 4) {
        int depth = 8 * eighth + first;
        vec4 a = levels(eight, first), b = levels(eight, first + 1), c = levels(eight, first + 2), d = levels(eight, first + 3);
        [[unroll]] for (int i = 0; i < 4; i++) {
            if (column + i >= nearExtent().z || depth >= param(DEPTH)) continue;
            vec4 values = vec4(a[i], b[i], c[i], d[i]) * eight.scale[i];
            store(address0(Position(ivec4(0), ivec4(0, 0, column + i, depth))), values, param(DEPTH) - depth);
        }
    }
    reportOverflow();
}
