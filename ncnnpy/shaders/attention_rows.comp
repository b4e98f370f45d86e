#version 450
// softmax(q k' * scale + mask) v for a few queries, on any device.
//
// Bindings 1 to 3 are q, k and v, and 4 is the mask, if any. If binding 6 is there, its second value says how many
// keys there are. The axes are far = independent problems, and near = (split, head among those that share their keys,
// query, depth). Workgroups are (ROWS rows, problem and split, WIDE vectors of the result's depth).
//
// A workgroup goes through its keys in rounds. First four threads share each key, and leave its scores in shared
// memory. Then the threads regroup into parts, each as wide as a value, and each part weighs some of the values,
// with a running maximum and sum of its own. The parts are merged at the end.
//
// Many keys are split among workgroups. Each then stores the logarithm of its sum after its result. Merging those is
// attention again, with no queries or keys (DEPTH is 0): the logarithms are its mask, and the results its values.

#include "operands.glsl"

SETTING(THREADS, 0) SETTING(ROWS, 1)
SETTING(DEPTH, 2)
SETTING(WIDE, 3)  // a power of two, from 4 up
SETTING(KEY_COUNT, 4)
SETTING(SCALE, 5)
SETTING(RUN, 6)  // how much of the depth is loaded at once: a multiple of 16

const int KEYS = THREADS / 4, PARTS = THREADS / WIDE, EACH = KEYS / PARTS;
const bool EVEN = DEPTH % RUN == 0;
const float LOWEST = -3e38;

shared float scores[ROWS * THREADS];
shared vec4 partSums[THREADS];
shared float partPeaks[PARTS], partTotals[PARTS];

Position problem;

int rowCount() { return nearExtent().y * nearExtent().z; }
Position keyAt(int key, int depth) { return Position(problem.far, ivec4(0, 0, key, depth)); }

// Rows past the last repeat it.
Position rowAt(int row, int last) {
    int head = min(groupId().x * ROWS + row, rowCount() - 1), query = peel(head, nearExtent().z);
    return Position(problem.far, ivec4(problem.near.x, head, query, last));
}

// A quarter of one key's score for each row.
void score(int key, int quarter) {
    float sums[ROWS];
    [[unroll]] for (int r = 0; r < ROWS; r++) sums[r] = 0.0;
    [[dont_unroll]] for (int run = 0; run < DEPTH; run += RUN) {
        [[unroll]] for (int first = 0; first < RUN; first += 16) {
            int left = DEPTH - run - first - 4 * quarter, depth = EVEN || left > 0 ? DEPTH - left : 0;
            vec4 k = load2(address2(keyAt(key, depth)), max(left, 1));
            [[unroll]] for (int r = 0; r < ROWS; r++) {
                vec4 terms = k * load1(address1(rowAt(r, depth)), max(left, 1));
                sums[r] += dot(EVEN ? terms : mix(vec4(0), terms, lessThan(ivec4(0, 1, 2, 3), ivec4(left))), vec4(1));
            }
        }
    }
    [[unroll]] for (int r = 0; r < ROWS; r++) {
        float mask = FORMAT4 != ABSENT && quarter == 0 ? read4(address4(rowAt(r, key))) : 0.0;
        scores[r * THREADS + gl_LocalInvocationID.x] = sums[r] * intBitsToFloat(param(SCALE)) + mask;
    }
}

// The result of one row, from the sums of all parts.
void merge(int row, int column, vec4 sums, float peak, float total) {
    int vector = int(gl_LocalInvocationID.x % uint(WIDE)), part = int(gl_LocalInvocationID.x / uint(WIDE));
    if (vector == 0) partPeaks[part] = peak;
    barrier();
    float top = LOWEST;
    [[unroll]] for (int i = 0; i < PARTS; i++) top = max(top, partPeaks[i]);
    partSums[gl_LocalInvocationID.x] = sums * exp(peak - top);
    if (vector == 0) partTotals[part] = total * exp(peak - top);
    barrier();
    if (part > 0 || column >= nearExtent().w || groupId().x * ROWS + row >= rowCount()) return;
    sums = vec4(0);
    total = 0.0;
    [[unroll]] for (int i = 0; i < PARTS; i++) {
        sums += partSums[i * WIDE + vector];
        total += partTotals[i];
    }
    bool isEmpty = total == 0.0;  // a split may have no keys
    store(address0(rowAt(row, column)), isEmpty ? vec4(0) : sums / total, nearExtent().w - column);
    if (nearExtent_0 != ONE && column == 0) write(address0(rowAt(row, nearExtent().w + 3 & ~3)), isEmpty ? LOWEST : top + log(total));
}

void work() {
    int index = groupId().y, thread = int(gl_LocalInvocationID.x);
    problem.near = ivec4(peel(index, nearExtent().x), 0, 0, 0);
    problem.far = peel(index, farExtent());
    int keyCount = FORMAT6 != ABSENT ? int(read6(param(OFFSET6) + 1)) : param(KEY_COUNT);
    int share = ceilDiv(keyCount, nearExtent().x), start = problem.near.x * share, end = min(start + share, keyCount);
    int part = thread, column = 4 * (groupId().z * WIDE + peel(part, WIDE));
    int loaded = min(column, nearExtent().w - 1 & ~3);

    vec4 sums[ROWS];
    float peaks[ROWS], totals[ROWS];
    [[unroll]] for (int r = 0; r < ROWS; r++) {
        sums[r] = vec4(0);
        peaks[r] = LOWEST;
        totals[r] = 0.0;
    }
    for (int first = start; first < end; first += KEYS) {
        vec4 values[EACH];
        [[unroll]] for (int i = 0; i < EACH; i++)
            values[i] = load3(address3(keyAt(min(first + part + i * PARTS, end - 1), loaded)), nearExtent().w - loaded);
        if (first > start) barrier();
        score(min(first + (thread >> 2), end - 1), thread & 3);
        barrier();
        [[unroll]] for (int r = 0; r < ROWS; r++) {
            float own[EACH], peak = peaks[r];
            [[unroll]] for (int i = 0; i < EACH; i++) {
                int at = r * THREADS + 4 * (part + i * PARTS);
                own[i] = max(scores[at] + scores[at + 1] + scores[at + 2] + scores[at + 3], LOWEST);
                peak = max(peak, own[i]);
            }
            float fading = exp(peaks[r] - peak);
            sums[r] *= fading;
            totals[r] *= fading;
            peaks[r] = peak;
            [[unroll]] for (int i = 0; i < EACH; i++) {
                float weight = first + part + i * PARTS < end ? exp(own[i] - peak) : 0.0;
                sums[r] += weight * values[i];
                totals[r] += weight;
            }
        }
    }
    [[unroll]] for (int r = 0; r < ROWS; r++) merge(r, column, sums[r], peaks[r], totals[r]);
    reportOverflow();
}
