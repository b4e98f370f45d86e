#version 450
// A dense layer on the sum of many rows: each half of a squeeze-and-excitation.
//
// Binding 1 is near = (-, sample, row, channel), binding 2 the weights as (-, -, channel, column), and binding 6 may be a
// bias for the sum. The result is (-, sample, part, column). A part has one run of the rows and one slab of the channels,
// so the parts still have to be added up, which is what the second half does with its rows.
// Workgroups are (columns, part, sample).

#define AWAITS_LATER
#include "epilogue.glsl"

SETTING(THREADS, 0)
SETTING(SLAB, 1) SETTING(BLOCK, 2)  // the channels and the columns of a workgroup, in vectors of four
SETTING(CHANNELS, 3) SETTING(ROWS, 4)
SETTING(RUN, 5) SETTING(RUNS, 6)  // the rows of a part, and the parts of a slab
SETTING(SCALE, 7) SETTING(ACTIVATION, 8)  // of the sum

const int ROW_LANES = THREADS / SLAB, DEPTH_LANES = THREADS / BLOCK;  // the threads that share a vector
const int DEEP = 4 * SLAB / DEPTH_LANES;
const int BATCH = 8;  // loads in flight

shared vec4 partials[THREADS], vector[SLAB];

Position at(int row, int column) { return Position(ivec4(0), ivec4(0, groupId().z, row, column)); }

vec4 sumOfLanes(int first, int apart, int lanes) {
    vec4 total = partials[first];
    [[unroll]] for (int i = 1; i < lanes; i++) total += partials[first + i * apart];
    return total;
}

void work() {
    uint self = gl_LocalInvocationID.x;
    int slab = groupId().y, run = peel(slab, param(RUNS));

    // What the second stage needs is asked for first, and arrives meanwhile.
    int wanted = 4 * (groupId().x * BLOCK + int(self % uint(BLOCK))), column = min(wanted, nearExtent().w - 1 & ~3);
    int depth = int(self / uint(BLOCK)) * DEEP, count = nearExtent().w - column;
    vec4 weights[DEEP];
    [[unroll]] for (int i = 0; i < DEEP; i++)
        weights[i] = load2(address2(at(min(4 * SLAB * slab + depth + i, param(CHANNELS) - 1), column)), count);
    awaitOperands();
    Extras extras = fetch(at(groupId().y, column), count);

    int first = 4 * (SLAB * slab + int(self % uint(SLAB))), channel = min(first, param(CHANNELS) - 1 & ~3), left = param(CHANNELS) - channel;
    vec4 bias = (FORMAT6 & GATE) != 0 ? load6(address6(at(0, channel)), left) : vec4(0), total = vec4(0);
    int end = min((run + 1) * param(RUN), param(ROWS));
    for (int row = run * param(RUN) + int(self / uint(SLAB)); row < end; row += BATCH * ROW_LANES) {
        [[unroll]] for (int i = 0; i < BATCH; i++) {
            vec4 values = load1(address1(at(min(row + i * ROW_LANES, end - 1), channel)), left);
            total += pick(bvec4(row + i * ROW_LANES < end), values, vec4(0));
        }
    }
    partials[self] = total;
    barrier();
    if (self < SLAB) {
        total = sumOfLanes(int(self), SLAB, ROW_LANES) * intBitsToFloat(param(SCALE)) + bias;
        vector[self] = pick(lessThan(first + ivec4(0, 1, 2, 3), ivec4(param(CHANNELS))), apply(ACTIVATION, total, total, total), vec4(0));
    }
    barrier();

    total = vec4(0);
    [[unroll]] for (int i = 0; i < DEEP; i++) total += vector[depth + i >> 2][depth + i & 3] * weights[i];
    partials[self] = total;
    barrier();
    if (self < BLOCK && column == wanted) finish(at(groupId().y, column), sumOfLanes(int(self), BLOCK, DEPTH_LANES), extras, count);
    reportOverflow();
}
