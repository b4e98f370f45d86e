// What the kernels for matrix units share. They load vectors of eight fp16 channels, and their depth runs through
// the vectors of a pixel for each tap in turn. The kernel first defines TAPS.

SETTING(SKIPPED, 23)  // channels before the first, when the picture's first channel is not aligned
SETTING(MASKED, 24)   // whether some loaded channels are not the picture's
SETTING(RECIPROCAL, 25)  // 2^31 / the vectors of a pixel, rounded up

ARRAY(1, readonly, uvec4, picture)
ARRAY(2, readonly, uvec4, weights)
ARRAY(6, readonly, uvec4, gate)
uvec4 pictureAt(int i) { return GET(1, uvec4, picture, i); }
uvec4 weightsAt(int i) { return GET(2, uvec4, weights, i); }
uvec4 gateAt(int i) { return GET(6, uvec4, gate, i); }

int pixelVectors() { return param(SKIPPED) + param(CHANNELS) + 7 >> 3; }

// The tap, and the vector within its pixel, at a place along the depth.
ivec2 depthAt(int vector) {
    uint tap = 0u, low;
    if (TAPS > 1) umulExtended(2u * uint(vector), uint(param(RECIPROCAL)), tap, low);
    return ivec2(tap, vector - int(tap) * pixelVectors());
}

bool isReal(ivec2 depth) { return TAPS > 1 ? depth.x < TAPS : depth.y < pixelVectors(); }
ivec2 tapOffset(int tap) { return tapOffset(int(uint(tap) % uint(KERNEL_W)), int(uint(tap) / uint(KERNEL_W))); }

// A neighbour's channels may hold NaN, which a weight of 0 would not cancel.
uvec4 channelMask(ivec2 depth) {
    uvec4 even = uvec4(8 * depth.y - param(SKIPPED) + ivec4(0, 2, 4, 6)), count = uvec4(param(CHANNELS));
    return uvec4(lessThan(even, count)) * 0xFFFFu | uvec4(lessThan(even + 1u, count)) * 0xFFFF0000u;
}
