#version 450
// The median of each 3x3 window, with the edges repeated. A thread takes one pixel of one channel.

layout(binding = 0) readonly buffer Source { sfp source[]; };
layout(binding = 1) writeonly buffer Result { sfp result[]; };
layout(push_constant) uniform Sizes { int w, h, c, cstep; } p;

void main() {
    ivec3 at = ivec3(gl_GlobalInvocationID);
    if (at.x >= p.w || at.y >= p.h || at.z >= p.c) return;

    afp sorted[9];
    for (int i = 0; i < 9; i++) {
        ivec2 tap = clamp(at.xy + ivec2(i % 3, i / 3) - 1, ivec2(0), ivec2(p.w, p.h) - 1);
        afp value = buffer_ld1(source, at.z * p.cstep + tap.y * p.w + tap.x);
        for (int j = 0; j < i; j++) {
            afp larger = max(sorted[j], value);
            sorted[j] = min(sorted[j], value);
            value = larger;
        }
        sorted[i] = value;
    }
    buffer_st1(result, at.z * p.cstep + at.y * p.w + at.x, sorted[4]);
}
