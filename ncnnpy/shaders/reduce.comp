#version 450
// Statistics of rows: reductions, and the two operations that use them on the row itself, softmax and normalisation.
//
// Binding 1 is the operand. The far axes tell rows apart, and near.xyz run along a row. The last axis does one
// or the other, as ALONG says. LANES threads share each row, and combine their totals in shared memory.

#include "epilogue.glsl"
#include "reducers.glsl"

SETTING(MODE, 0)  // a reducer, or one of the three below
SETTING(ALONG, 1)
SETTING(LANES, 2)
SETTING(EPSILON, 3)

const int SOFTMAX = 6, NORMALIZE = 7, NORMALIZE_RMS = 8;
const int SUM_OF_POWERS = 9;
const int THREADS = int(gl_WorkGroupSize.x), ROWS = THREADS / LANES;
const int LANE_STEP = ALONG != 0 ? 1 : ROWS;  // threads that are neighbours read neighbours

shared vec4 partials[THREADS];

Position row;
int lane, items;

// Item `index` of this thread's row, and how many of its four values exist.
Position item(int index, out int count) {
    Position at = row;
    if (ALONG != 0) at.near.w = 4 * peel(index, ceilDiv(nearExtent().w, 4));
    at.near.xyz = peel(index, ivec4(nearExtent().xyz, 1)).xyz;
    count = nearExtent().w - at.near.w;
    return at;
}

// The reduction of the row less `centre`. Every thread of the row gets it.
vec4 total(int reducer, vec4 centre) {
    vec4 sum = neutral(reducer);
    for (int index = lane; index < items; index += LANES) {
        int count;
        Position at = item(index, count);
        vec4 value = load1(address1(at), count) - centre;
        value = reducer == SUM_OF_SQUARES ? value * value : reducer == SUM_OF_POWERS ? exp(value) : value;
        if (ALONG != 0) value = pick(lessThan(ivec4(0, 1, 2, 3), ivec4(count)), value, neutral(reducer));
        sum = combine(reducer, sum, value);
    }
    if (ALONG != 0) {
        sum = combine(reducer, sum, sum.zwxy);
        sum = combine(reducer, sum, sum.yxwz).xxxx;
    }
    if (LANES == 1) return sum;

    int self = int(gl_LocalInvocationID.x);
    barrier();
    partials[self] = sum;
    barrier();
    // A tree with eight branches at each level.
    [[unroll]] for (int span = 1; span < LANES; span *= 8) {
        if (lane % (8 * span) == 0) {
            [[unroll]] for (int i = 1; i < 8; i++)
                if (i * span < LANES) sum = combine(reducer, sum, partials[self + i * span * LANE_STEP]);
            partials[self] = sum;
        }
        barrier();
    }
    return partials[self - lane * LANE_STEP];
}

void main() {
    int self = int(gl_LocalInvocationID.x);
    int index = groupId().x * ROWS + (ALONG != 0 ? self / LANES : self % ROWS);
    ivec4 near = nearExtent();
    lane = ALONG != 0 ? self % LANES : self / ROWS;
    row.near = ivec4(0, 0, 0, ALONG != 0 ? 0 : 4 * peel(index, ceilDiv(near.w, 4)));
    row.far = peel(index, farExtent());
    // Threads past the last row have no items, but stay for the barriers.
    items = index != 0 ? 0 : near.x * near.y * near.z * (ALONG != 0 ? ceilDiv(near.w, 4) : 1);
    float length = float(near.x * near.y * near.z * (ALONG != 0 ? near.w : 1));

    vec4 centre = vec4(0);
    if (MODE == SOFTMAX || MODE == NORMALIZE) centre = total(MODE == SOFTMAX ? LARGEST : SUM, centre);
    if (MODE == NORMALIZE) centre /= length;
    vec4 sum = total(MODE < SOFTMAX ? MODE : MODE == SOFTMAX ? SUM_OF_POWERS : SUM_OF_SQUARES, centre);
    vec4 scale = MODE == SOFTMAX ? 1.0 / sum : inversesqrt(sum / length + intBitsToFloat(param(EPSILON)));

    // A reduction's one result is written by its first lane.
    for (index = lane; index < (MODE < SOFTMAX ? min(items, 1) : items); index += LANES) {
        int count;
        Position at = item(index, count);
        vec4 value = MODE == MEAN ? sum / length : sum;
        if (MODE >= SOFTMAX) {
            value = load1(address1(at), count) - centre;
            value = (MODE == SOFTMAX ? exp(value) : value) * scale;
        }
        finish(at, value, MODE < SOFTMAX && ALONG != 0 ? 1 : count);
    }
    reportOverflow();
}
