#version 450
// Windows over each channel by itself: depthwise convolution, and max and mean pooling.
//
// The axes are near = (n, y, x, c). Binding 1 is the picture, and binding 2 the weights as (-, y, x, c), if any.
// A thread makes four channels of RUN neighbouring pixels, whose windows share their loads.

#include "epilogue.glsl"
#include "reducers.glsl"
#include "window.glsl"

SETTING(REDUCER, 11)
SETTING(RUN, 12)
SETTING(UNROLLED_TAPS, 13)  // a larger window stays a loop

vec4 totals[RUN];

void addTap(int n, ivec2 corner, int channel, int count, int x, int y) {
    vec4 weight = FORMAT2 == ABSENT ? vec4(1) : load2(address2(Position(ivec4(0), ivec4(0, y, x, channel))), count);
    ivec2 last = ivec2(param(INPUT_W), param(INPUT_H)) - 1;
    [[unroll]] for (int i = 0; i < RUN; i++) {
        ivec2 pixel = corner + tapOffset(x, y) + ivec2(i * STRIDE_W, 0);
        // A tap in the padding loads the nearest pixel and drops it: without branches, all loads are in flight at once.
        ivec2 nearest = PADDED != 0 ? clamp(pixel, ivec2(0), last) : ivec2(min(pixel.x, last.x), pixel.y);
        vec4 value = load1(address1(Position(ivec4(0), ivec4(n, nearest.yx, channel))), count);
        totals[i] = pick(bvec4(inside(pixel)), combine(REDUCER, totals[i], value * weight), totals[i]);
    }
}

void main() {
    ivec4 extent = nearExtent();
    int index = threadId();
    ivec4 near = peel(index, ivec4(extent.xy, ceilDiv(extent.z, RUN), ceilDiv(extent.w, 4))) * ivec4(1, 1, RUN, 4);
    if (index != 0) return;
    int count = extent.w - near.w;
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
        if (i > 0 && at.near.z >= extent.z) continue;
        vec4 total = REDUCER == MEAN ? totals[i] / float(KERNEL_W * KERNEL_H) : totals[i];
        finish(at, total, RUN == 1 ? early : fetch(at, count), count);
    }
    reportOverflow();
}
