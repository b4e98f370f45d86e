#version 450
// A vector times a matrix that lies as its file stores it: a row of floats for each column, or blocks of a few bits.
//
// It is bound by reading the weights, so it has time to finish the vector too. Binding 1 is x, and binding 6 may
// multiply it. With NORMALISED, x is divided by its root mean square: the squares are summed beside the products,
// and the sums are scaled at the end. LANES threads share four columns, and take eight of the depth each in turn.
// Workgroups are (columns, vector).

#define AWAITS_LATER
#include "epilogue.glsl"
#include "blocks.glsl"

SETTING(THREADS, 3) SETTING(LANES, 4)
SETTING(FAN, 5)    // the lanes' sums are added in two stages, and this many threads do the first
SETTING(STEPS, 6)  // turns whose loads are in flight together
SETTING(RAGGED_DEPTH, 7)
SETTING(NORMALISED, 8) SETTING(EPS, 9)

shared vec4 laneSums[THREADS];
shared float laneSquares[THREADS];

const int EIGHTS = BITS == 0 ? 4 : 1;
Eight loaded[STEPS * EIGHTS];
Position at;
float squares = 0.0;

// Four values of the vector. They are zeros past its end, or unless `real`.
vec4 vectorAt(int depth, bool real) {
    int left = param(DEPTH) - depth;
    Position from = Position(at.far, ivec4(at.near.xyz, RAGGED_DEPTH != 0 && left <= 0 ? 0 : depth));
    bvec4 used = RAGGED_DEPTH != 0 ? lessThan(ivec4(0, 1, 2, 3), ivec4(real ? left : 0)) : bvec4(real);
    vec4 x = mix(vec4(0), load1(address1(from), max(left, 1)), used);
    squares += dot(x, x);
    return (FORMAT6 & GATE) != 0 ? x * mix(vec4(0), load6(address6(from), max(left, 1)), used) : x;
}

// Eight along the depth. Floats have one of these for each of the four columns, and levels one for all.
Eight floatsAt(int column, int eighth) {
    int start = address2(Position(ivec4(0), ivec4(0, 0, min(column, nearExtent().w - 1), 8 * eighth)));
    if ((FORMAT2 & 3) == FLOAT32) return Eight(weights[start >> 2], weights[(start >> 2) + 1], vec4(1));
    return Eight(weights[start >> 3], uvec4(0), vec4(1));
}

int eighthOf(int first, int turn) { return min(first + turn * LANES, eighths() - 1); }

void loadWeights(int column, int first) {
    [[unroll]] for (int i = 0; i < STEPS * EIGHTS; i++) {
        int eighth = eighthOf(first, i / EIGHTS);
        loaded[i] = BITS == 0 ? floatsAt(column + i % EIGHTS, eighth) : eightAt(column, eighth);
    }
}

float floatProducts(Eight eight, vec4 low, vec4 high) {
    if ((FORMAT2 & 3) == FLOAT32) return dot(low, uintBitsToFloat(eight.low)) + dot(high, uintBitsToFloat(eight.high));
    uvec4 bits = eight.low;
    return dot(low, vec4(unpackHalf2x16(bits.x), unpackHalf2x16(bits.y))) + dot(high, vec4(unpackHalf2x16(bits.z), unpackHalf2x16(bits.w)));
}

vec4 products(int turn, vec4 low, vec4 high) {
    vec4 sums = vec4(0);
    if (BITS == 0) {
        [[unroll]] for (int i = 0; i < 4; i++) sums[i] = floatProducts(loaded[turn * EIGHTS + i], low, high);
        return sums;
    }
    Eight eight = loaded[turn];
    [[unroll]] for (int i = 0; i < 4; i++) sums += low[i] * levels(eight, i) + high[i] * levels(eight, 4 + i);
    return sums * eight.scale;
}

// The first `takers` lanes each add up the sums of every `takers`-th of the first `givers`.
void gatherSums(inout vec4 sums, int lane, int givers, int takers) {
    int own = int(gl_LocalInvocationID.x);
    if (lane >= takers && lane < givers) {
        laneSums[own] = sums;
        if (NORMALISED != 0) laneSquares[own] = squares;
    }
    barrier();
    if (lane >= takers) return;
    [[unroll]] for (int other = takers; other < givers; other += takers) {
        sums += laneSums[own + other];
        if (NORMALISED != 0) squares += laneSquares[own + other];
    }
}

void work() {
    int quad = threadId(), lane = peel(quad, LANES), row = groupId().y;
    at.near = peel(row, ivec4(nearExtent().xyz, 1));
    at.far = peel(row, farExtent());
    int column = at.near.w = min(4 * quad, nearExtent().w - 1 & ~3), count = nearExtent().w - column;
    loadWeights(column, lane);
    awaitOperands();
    Extras extras = fetch(at, count);

    vec4 sums = vec4(0);
    for (int first = lane; first < eighths(); first += STEPS * LANES) {
        [[unroll]] for (int turn = 0; turn < STEPS; turn++) {
            bool real = first + turn * LANES < eighths();
            int depth = 8 * eighthOf(first, turn);
            sums += products(turn, vectorAt(depth, real), vectorAt(depth + 4, real));
        }
        if (first + STEPS * LANES < eighths()) loadWeights(column, first + STEPS * LANES);
    }
    if (LANES > FAN) gatherSums(sums, lane, LANES, FAN);
    if (FAN > 1) gatherSums(sums, lane, FAN, 1);

    if (NORMALISED != 0) sums *= inversesqrt(squares / float(param(DEPTH)) + intBitsToFloat(param(EPS)));
    if (lane == 0 && column == 4 * quad) finish(at, sums, extras, count);
    reportOverflow();
}
