#version 450
// What happens to a head between its projection and attention. Each of the three steps is optional:
// an RMS norm with the weights at binding 2; a rotation by the cosines and sines at bindings 3 and 4; and a move
// along the positions by the first value at binding 6, which appends to a cache.
//
// Binding 1 is x. The axes are near = (head, position, side, pair): a rotation mixes the two sides of each pair, and
// without one there is a single side. A thread takes four pairs.

#include "operands.glsl"

SETTING(NORM_VECTORS, 0)  // on each side, or 0 for no norm
SETTING(EPS, 1)
SETTING(POSITION_STRIDE, 2)

Position side(Position at, int which, int pair) { return Position(at.far, ivec4(at.near.xy, which, pair)); }

// Each thread sums the whole head, which costs less than waiting for its neighbours.
float normaliser(Position at) {
    vec4 squares = vec4(0);
    [[unroll]] for (int i = 0; i < 2 * NORM_VECTORS; i++) {
        vec4 x = load1(address1(side(at, i & 1, 4 * (i >> 1))), 4);
        squares += x * x;
    }
    return inversesqrt(dot(squares, vec4(0.5)) / float(nearExtent().w) + intBitsToFloat(param(EPS)));
}

void work() {
    Position at;
    if (!locate(threadId(), 4, at)) return;
    int count = nearExtent().w - at.near.w;
    int moved = FORMAT6 != ABSENT ? int(read6(param(OFFSET6))) * param(POSITION_STRIDE) : 0;
    vec4 a = load1(address1(at), count);
    if (FORMAT3 != ABSENT) {
        Position other = side(at, 1, at.near.w);
        vec4 b = load1(address1(other), count);
        if (NORM_VECTORS > 0) {
            float scale = normaliser(at);
            a *= scale * load2(address2(at), count);
            b *= scale * load2(address2(other), count);
        }
        store(address0(other) + moved, b * load3(address3(other), count) + a * load4(address4(other), count), count);
        a = a * load3(address3(at), count) - b * load4(address4(at), count);
    }
    store(address0(at) + moved, a, count);
    reportOverflow();
}
