#version 450
// softmax(q k' * scale + mask) v on cooperative matrices, without the scores ever reaching memory.
//
// A subgroup takes SIDE queries. The workgroup brings the keys and values into shared memory KEYS at a time, and
// each subgroup keeps a running maximum and sum for its rows, rescaling its result as the maximum grows.
// Bindings 1 to 3 are q, k and v, with aligned fp16 rows, and 4 is the mask, if any. If binding 6 is there, its
// second value says how many keys there are. The axes are far.w = sample and
// near = (kv head, head among those that share it, position, depth). Workgroups are (queries, head, sample).

#include "matrices.glsl"
#extension GL_KHR_shader_subgroup_shuffle : require
#include "operands.glsl"

SETTING(DEPTH, 0) SETTING(VALUE_DEPTH, 1)  // multiples of 8
SETTING(KEYS, 2)
SETTING(KEY_COUNT, 3)
SETTING(SCALE, 4)

const int THREADS = int(gl_WorkGroupSize.x), QUERIES = THREADS / LANES * SIDE;
const int DEEP = (DEPTH + SIDE - 1) / SIDE, WIDE = (VALUE_DEPTH + SIDE - 1) / SIDE, ACROSS = KEYS / SIDE;
const int KEY_PITCH = DEEP * SIDE / 8 + 1, VALUE_PITCH = WIDE * SIDE / 8 + 1;  // in 16 bytes; one more spreads the banks
const float LOWEST = -3e38;

ARRAY(1, readonly, uvec4, queries)
ARRAY(2, readonly, uvec4, keys)
ARRAY(3, readonly, uvec4, values)

shared uvec4 queryTile[QUERIES * KEY_PITCH];
shared uvec4 keyTile[KEYS * KEY_PITCH];
shared uvec4 valueTile[KEYS * VALUE_PITCH];
shared float indices[SIDE * SIDE];

Position at(int position, int depth) {
    int head = groupId().y;
    return Position(ivec4(0, 0, 0, groupId().z), ivec4(peel(head, ivec4(1, 1, nearExtent().xy)).zw, position, depth));
}

// Copies `count` rows from `first` on into a tile. Past the last row or the depth there are zeros.
#define STAGE(tile, pitch, count, n, source, first, length, depth) \
    [[unroll]] for (int base = 0; base < count * (pitch - 1); base += THREADS) { \
        uint index = uint(base) + gl_LocalInvocationID.x; \
        int row = int(index / uint(pitch - 1)), vector = int(index % uint(pitch - 1)); \
        uvec4 bits = GET(n, uvec4, source, address##n(at(min(first + row, length - 1), min(8 * vector, depth - 8))) >> 3); \
        if (row < count) tile[row * pitch + vector] = first + row < length && 8 * vector < depth ? bits : uvec4(0); \
    }

float acrossRow(float value, bool largest) {
    [[unroll]] for (int distance = 1; distance < ROW_LANES; distance *= 2) {
        float other = subgroupShuffleXor(value, distance);
        value = largest ? max(value, other) : value + other;
    }
    return value;
}

void work() {
    int groupQuery = groupId().x * QUERIES, ownRow = int(gl_SubgroupID) * SIDE, length = nearExtent().z;
    int keyCount = FORMAT6 != ABSENT ? int(read6(param(OFFSET6) + 1)) : param(KEY_COUNT);
    for (int i = int(gl_LocalInvocationID.x); i < SIDE * SIDE; i += THREADS) indices[i] = float(i);
    STAGE(queryTile, KEY_PITCH, QUERIES, 1, queries, groupQuery, length, DEPTH)

    Sums places, results[WIDE];
    float peaks[LANE_ROWS], totals[LANE_ROWS];
    [[unroll]] for (int j = 0; j < WIDE; j++) results[j] = Sums(0.0);
    [[unroll]] for (int r = 0; r < LANE_ROWS; r++) {
        peaks[r] = LOWEST;
        totals[r] = 0.0;
    }

    for (int firstKey = 0; firstKey < keyCount; firstKey += KEYS) {
        if (firstKey > 0) barrier();
        STAGE(keyTile, KEY_PITCH, KEYS, 2, keys, firstKey, keyCount, DEPTH)
        STAGE(valueTile, VALUE_PITCH, KEYS, 3, values, firstKey, keyCount, VALUE_DEPTH)
        barrier();
        // Loading a matrix of its own indices tells each lane which rows and columns it holds.
        coopMatLoad(places, indices, 0, SIDE, gl_CooperativeMatrixLayoutRowMajor);

        float scores[ACROSS * 8], newPeaks[LANE_ROWS];
        [[unroll]] for (int r = 0; r < LANE_ROWS; r++) newPeaks[r] = peaks[r];
        [[unroll]] for (int j = 0; j < ACROSS; j++) {
            Sums products = Sums(0.0);
            [[unroll]] for (int k = 0; k < DEEP; k++) {
                Left left;
                Right right;
                coopMatLoad(left, queryTile, ownRow * KEY_PITCH + k * SIDE / 8, KEY_PITCH, gl_CooperativeMatrixLayoutRowMajor);
                coopMatLoad(right, keyTile, j * SIDE * KEY_PITCH + k * SIDE / 8, KEY_PITCH, gl_CooperativeMatrixLayoutColumnMajor);
                products = coopMatMulAdd(left, right, products);
            }
            [[unroll]] for (int e = 0; e < 8; e++) {
                int query = groupQuery + ownRow + int(places[e]) / SIDE, key = firstKey + j * SIDE + int(places[e]) % SIDE;
                float score = products[e] * intBitsToFloat(param(SCALE));
                if (FORMAT4 != ABSENT) score += read4(address4(at(min(query, length - 1), min(key, keyCount - 1))));
                scores[j * 8 + e] = key < keyCount ? max(score, LOWEST) : uintBitsToFloat(0xFF800000u);
                newPeaks[rowOf(e)] = max(newPeaks[rowOf(e)], scores[j * 8 + e]);
            }
        }

        float fading[LANE_ROWS];
        [[unroll]] for (int r = 0; r < LANE_ROWS; r++) {
            float peak = acrossRow(newPeaks[r], true);
            fading[r] = exp(peaks[r] - peak);
            totals[r] *= fading[r];
            peaks[r] = peak;
        }
        [[unroll]] for (int j = 0; j < WIDE; j++)
            [[unroll]] for (int e = 0; e < 8; e++) results[j][e] *= fading[rowOf(e)];

        [[unroll]] for (int k = 0; k < ACROSS; k++) {
            Left shares;
            [[unroll]] for (int e = 0; e < 8; e++) {
                float share = exp(scores[k * 8 + e] - peaks[rowOf(e)]);
                totals[rowOf(e)] += share;
                shares[e] = float16_t(share);
            }
            [[unroll]] for (int j = 0; j < WIDE; j++) {
                Right right;
                coopMatLoad(right, valueTile, k * SIDE * VALUE_PITCH + j * SIDE / 8, VALUE_PITCH, gl_CooperativeMatrixLayoutRowMajor);
                results[j] = coopMatMulAdd(shares, right, results[j]);
            }
        }
    }

    [[unroll]] for (int r = 0; r < LANE_ROWS; r++) totals[r] = 1.0 / acrossRow(totals[r], false);
    [[unroll]] for (int j = 0; j < WIDE; j++) {
        [[unroll]] for (int e = 0; e < 8; e++) {
            int query = groupQuery + ownRow + int(places[e]) / SIDE, depth = j * SIDE + int(places[e]) % SIDE;
            if (query < length && depth < VALUE_DEPTH) write(address0(at(query, depth)), results[j][e] * totals[rowOf(e)]);
        }
    }
    reportOverflow();
}
