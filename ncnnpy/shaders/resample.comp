#version 450
// Filters a picture by a table of taps for each row and each column: resizing, mirrored borders, adaptive pooling.
//
// The axes are near = (n, y, x, c). Binding 1 is the picture. Binding 2 holds (position, weight) pairs: TAPS_H for
// each row of the result, then TAPS_W for each column. A thread makes four channels of one pixel.

#include "epilogue.glsl"
#include "reducers.glsl"

SETTING(REDUCER, 0)
SETTING(TAPS_H, 1)
SETTING(TAPS_W, 2)

vec2 tap(int index) { return vec2(read2(param(OFFSET2) + 2 * index), read2(param(OFFSET2) + 2 * index + 1)); }

void work() {
    Position at;
    if (!locate(threadId(), 4, at)) return;
    int count = nearExtent().w - at.near.w;
    vec4 total = neutral(REDUCER);
    for (int i = 0; i < TAPS_H; i++) {
        vec2 row = tap(at.near.y * TAPS_H + i);
        for (int j = 0; j < TAPS_W; j++) {
            vec2 column = tap(nearExtent().y * TAPS_H + at.near.z * TAPS_W + j);
            vec4 value = load1(address1(Position(ivec4(0), ivec4(at.near.x, row.x, column.x, at.near.w))), count);
            total = combine(REDUCER, total, REDUCER == SUM ? value * (row.y * column.y) : value);
        }
    }
    finish(at, total, count);
    reportOverflow();
}
