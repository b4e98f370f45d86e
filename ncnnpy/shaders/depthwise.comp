#version 450
// Windows over each channel by itself: depthwise convolution, and pooling.
//
// The axes are near = (n, y, x, c). Binding 1 is the picture, and binding 2 the weights as (-, y, x, c), if any.
// A thread makes four channels of RUN neighbouring pixels, whose windows share their loads.

#define AWAITS_LATER
#include "epilogue.glsl"
#include "reducers.glsl"
#include "window.glsl"

SETTING(REDUCER, 11)
SETTING(RUN, 12)
SETTING(UNROLLED_TAPS, 13)  // a larger window stays a loop
SETTING(OUTPUT_W, 14)  // the extent counts runs

vec4 totals[RUN];

void addTap(int n, ivec2 corner, int channel, int count, int x, int y) {
    vec4 weight = FORMAT2 == ABSENT ? vec4(1) : load2(address2(Position(ivec4(0), ivec4(0, y, x, channel))), count);
    int plane = address1(Position(ivec4(0), ivec4(n, 0, 0, channel)));
    [[unroll]] for (int i = 0; i < RUN; i++) {
        ivec2 offset = ivec2(x * DILATION_W + i * STRIDE_W, y * DILATION_H);
        vec4 value = load1(plane + nearestAddress(corner, offset, nearStrides1().z, nearStrides1().y), count);
        value *= REDUCER == SUM_OF_SQUARES ? value : weight;
        totals[i] = pick(bvec4(inside(corner, offset)), combine(REDUCER, totals[i], value), totals[i]);
    }
}

void work() {
    Position first;
    bool exists = locate(threadId(), 4, first);
    awaitOperands();
    if (!exists) return;
    ivec4 near = first.near * ivec4(1, 1, RUN, 1);
    int count = nearExtent().w - near.w;
    ivec2 corner = firstTap(near.zy);
    Extras early;
    if (RUN == 1) early = fetch(Position(ivec4(0), near), count);

    [[unroll]] for (int i = 0; i < RUN; i++) totals[i] = neutral(REDUCER);
    if (KERNEL_W * KERNEL_H <= UNROLLED_TAPS) {
        [[unroll]] for (int y = 0; y < KERNEL_H; y++)
            [[unroll]] for (int x = 0; x < KERNEL_W; x++) addTap(near.x, corner, near.w, count, x, y);
    } else {
        for (int y = 0; y < KERNEL_H; y++)
            for (int x = 0; x < KERNEL_W; x++) addTap(near.x, corner, near.w, count, x, y);
    }

    [[unroll]] for (int i = 0; i < RUN; i++) {
        Position at = Position(ivec4(0), near + ivec4(0, 0, i, 0));
        if (i > 0 && at.near.z >= param(OUTPUT_W)) continue;
        vec4 total = REDUCER == MEAN ? totals[i] / float(KERNEL_W * KERNEL_H) : totals[i];
        finish(at, total, RUN == 1 ? early : fetch(at, count), count);
    }
    reportOverflow();
}
