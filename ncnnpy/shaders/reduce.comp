#version 450
// Statistics of rows: reductions, and the two operations that use them on the row itself, softmax and normalisation.
//
// Binding 1 is the operand. The far axes tell rows apart, and near.xyz run along a row. The last axis does one
// or the other, as ALONG says. LANES threads share each row, and combine their totals in shared memory.

#include "epilogue.glsl"
#include "reducers.glsl"

SETTING(MODE, 0)  // a reducer, or one of the two below
SETTING(ALONG, 1)
SETTING(LANES, 2)
SETTING(FAN, 3)
SETTING(BATCH, 4)  // the items, of four values each, that a thread loads at once
SETTING(WHOLE, 5)  // whether one batch for each lane is the whole row, which then stays in registers
SETTING(EPSILON, 6)
SETTING(THREADS, 7)  // Metal cannot size an array by gl_WorkGroupSize
SETTING(CENTRED, 8)  // whether the row's mean is taken off first

const int SOFTMAX = 6, NORMALIZE = 7;
const int SUM_OF_POWERS = 8;
const bool FOR_ALL = MODE >= SOFTMAX || CENTRED != 0;  // whether every lane needs a total, and not only the first
const int ROWS = THREADS / LANES;
const int LANE_STEP = ALONG != 0 ? 1 : ROWS;  // threads that are neighbours read neighbours
const bool ONE_AXIS = nearExtent_0 == ONE && nearExtent_1 == ONE && (ALONG == 0 || nearExtent_2 == ONE);

shared vec4 partials[THREADS];

Position row;
int lane, items;
vec4 held[BATCH];

// Item `index` of this thread's row, and how many of its four values exist.
Position item(int index, out int count) {
    Position at = row;
    if (ONE_AXIS) {
        at.near += ALONG != 0 ? ivec4(0, 0, 0, 4 * index) : ivec4(0, 0, index, 0);
    } else {
        if (ALONG != 0) at.near.w = 4 * peel(index, ceilDiv(nearExtent().w, 4));
        at.near.xyz = peel(index, ivec4(nearExtent().xyz, 1)).xyz;
    }
    count = nearExtent().w - at.near.w;
    return at;
}

// Past the row's end it repeats the last item, so that loads need no branches and are in flight together.
void loadItems(int first) {
    [[unroll]] for (int i = 0; i < BATCH; i++) {
        int count;
        Position at = item(min(first + i * LANES, items - 1), count);
        held[i] = load1(address1(at), count);
    }
}

// The reduction of the row less `centre`. Every thread of the row gets it.
vec4 total(int reducer, vec4 centre) {
    vec4 sum = neutral(reducer);
    for (int first = lane; first < (WHOLE != 0 ? lane + 1 : items); first += BATCH * LANES) {
        if (WHOLE == 0) loadItems(first);
        [[unroll]] for (int i = 0; i < BATCH; i++) {
            int count = 4;
            if (ALONG != 0 && (FORMAT1 & RAGGED) != 0) item(first + i * LANES, count);
            vec4 value = held[i] - centre;
            value = reducer == SUM_OF_SQUARES ? value * value : reducer == SUM_OF_POWERS ? exp(value) : value;
            bvec4 real = lessThan(ivec4(0, 1, 2, 3), ivec4(first + i * LANES < items ? count : 0));
            sum = combine(reducer, sum, pick(real, value, neutral(reducer)));
        }
    }
    if (ALONG != 0) {
        sum = combine(reducer, sum, sum.zwxy);
        sum = combine(reducer, sum, sum.yxwz).xxxx;
    }
    if (LANES == 1) return sum;

    // Two rounds, in each of which a thread combines about the square root of LANES values.
    int self = int(gl_LocalInvocationID.x), first = self - lane * LANE_STEP;
    if (FOR_ALL) barrier();
    partials[self] = sum;
    barrier();
    if (FAN > 1) {
        if (lane < LANES / FAN) {
            [[unroll]] for (int i = 1; i < FAN; i++) sum = combine(reducer, sum, partials[self + i * LANES / FAN * LANE_STEP]);
            partials[self] = sum;
        }
        barrier();
    }
    if (!FOR_ALL && lane > 0) return sum;
    sum = partials[first];
    [[unroll]] for (int i = 1; i < LANES / FAN; i++) sum = combine(reducer, sum, partials[first + i * LANE_STEP]);
    return sum;
}

void work() {
    int self = int(gl_LocalInvocationID.x);
    int index = groupId().x * ROWS + (ALONG != 0 ? self / LANES : self % ROWS);
    ivec4 near = nearExtent();
    lane = ALONG != 0 ? self % LANES : self / ROWS;
    row.near = ivec4(0, 0, 0, ALONG != 0 ? 0 : 4 * peel(index, ceilDiv(near.w, 4)));
    row.far = peel(index, farExtent());
    bool exists = index == 0;  // threads past the last row repeat an earlier one, to stay for the barriers
    items = near.x * near.y * near.z * (ALONG != 0 ? ceilDiv(near.w, 4) : 1);
    float length = float(near.x * near.y * near.z * (ALONG != 0 ? near.w : 1));

    int count;
    Extras early[BATCH];
    if (WHOLE != 0) loadItems(lane);
    [[unroll]] for (int i = 0; i < (MODE < SOFTMAX ? 1 : WHOLE * BATCH); i++) {
        Position at = item(MODE < SOFTMAX ? 0 : min(lane + i * LANES, items - 1), count);
        early[i] = fetch(at, MODE < SOFTMAX && ALONG != 0 ? 1 : count);
    }

    vec4 centre = vec4(0);
    if (MODE == SOFTMAX || CENTRED != 0) centre = total(MODE == SOFTMAX ? LARGEST : SUM, centre);
    if (CENTRED != 0) centre /= length;
    vec4 sum = total(MODE < SOFTMAX ? MODE : MODE == SOFTMAX ? SUM_OF_POWERS : SUM_OF_SQUARES, centre);
    vec4 scale = MODE == SOFTMAX ? 1.0 / sum : inversesqrt(sum / length + intBitsToFloat(param(EPSILON)));
    if (!exists || (MODE < SOFTMAX && lane > 0)) return;

    // A reduction has one result, written by its first lane. The others write the whole row.
    for (int first = lane; first < (MODE < SOFTMAX || WHOLE != 0 ? lane + 1 : items); first += BATCH * LANES) {
        if (MODE >= SOFTMAX && WHOLE == 0) loadItems(first);
        [[unroll]] for (int i = 0; i < (MODE < SOFTMAX ? 1 : BATCH); i++) {
            if (first + i * LANES >= items) continue;
            Position at = item(MODE < SOFTMAX ? 0 : first + i * LANES, count);
            vec4 value = MODE == MEAN ? sum / length : sum;
            if (MODE >= SOFTMAX) value = (MODE == SOFTMAX ? exp(held[i] - centre) : held[i] - centre) * scale;
            finish(at, value, MODE < SOFTMAX || WHOLE != 0 ? early[i] : fetch(at, count), MODE < SOFTMAX && ALONG != 0 ? 1 : count);
        }
    }
    reportOverflow();
}
