#version 450
// Convolution and matrix product on cooperative matrices, with no shared memory on the way in.
//
// The order of the depth and of the columns is free so long as the weights agree. So each lane fills its elements of
// the left matrices from plain 16-byte loads of its own pixels, the weights are packed as each lane wants them,
// and a lane's sums come out as runs of four channels, ready for the epilogue.
//
// A subgroup makes TILE_M matrices down and TILE_N blocks of 4 * ROW_LANES columns across. A step takes eight input
// channels of one tap for each of ROW_LANES lanes. The loads of STAGES steps are in flight at once.
// The weights are near.z = the block of columns, and within it (step, matrix, lane) of 16 bytes each.

#include "matrices.glsl"
#include "gemm.glsl"

SETTING(STAGES, 18)
SETTING(SEPARABLE, 22)  // whether the window belongs to a depthwise convolution that comes first

const bool SCALED = GATED && SEPARABLE == 0;
const int TAPS = SEPARABLE != 0 ? 1 : KERNEL_W * KERNEL_H;
const int ROWS = TILE_M * LANE_ROWS;
const int DEEP = 8 / HELD;  // matrices along the depth of a step
const int WIDE = 4 / HELD;  // matrices across a block
const int CELLS = ROWS * TILE_N, OWNERS = WORKERS_M * WORKERS_N * LANES;
#include "gemm_tile.glsl"
#include "gemm_vectors.glsl"

int firstRow, firstColumn, lane;
int blocks[TILE_N];  // where this lane's weights start
Row rows[ROWS];
uvec4 lefts[STAGES * ROWS], gates[STAGES * ROWS];
uvec4 rights[STAGES * TILE_N * DEEP * WIDE];
Sums products[TILE_M * TILE_N * WIDE];

ivec2 cellAt(int index) {
    return ivec2(firstRow + index / TILE_N * (LANES / ROW_LANES), firstColumn + index % TILE_N * 4 * ROW_LANES);
}

int stepCount() { return ceilDiv(TAPS * pixelVectors(), ROW_LANES); }

// The tap and the vector within a pixel that this lane takes in a step.
ivec2 depthOf(int step) { return depthAt(step * ROW_LANES + lane % ROW_LANES); }

#include "separable.glsl"

void loadRows(int stage, ivec2 depth) {
    bool real = isReal(depth);
    ivec2 offset = tapOffset(depth.x);
    int shift = (addressOffset(offset) >> 3) + depth.y;
    [[unroll]] for (int i = 0; i < ROWS; i++) {
        uvec4 bits = uvec4(0);
        if (real && inside(rows[i].corner + offset)) bits = picture[rows[i].address + shift];
        lefts[stage * ROWS + i] = bits;
        if (SCALED) gates[stage * ROWS + i] = gate[(rows[i].gate >> 3) + min(depth.y, pixelVectors() - 1)];
    }
}

void loadWeights(int stage, int step) {
    [[unroll]] for (int j = 0; j < TILE_N; j++)
        [[unroll]] for (int k = 0; k < DEEP * WIDE; k++)
            rights[(stage * TILE_N + j) * DEEP * WIDE + k] = weights[blocks[j] + (min(step, stepCount() - 1) * DEEP * WIDE + k) * LANES];
}

void loadStep(int stage, int step) {
    loadRows(stage, depthOf(step));
    loadWeights(stage, step);
}

// A depthwise window has many loads in flight by itself, so it takes one stage and loads nothing ahead.
void filterStep(int step) {
    loadWeights(0, step);
    filterRows(0, min(depthOf(step).y, pixelVectors() - 1), channelMask(depthOf(step)));
}

void multiply(int stage, int index, uvec4 mask) {
    int i = index % TILE_M, j = index / TILE_M % (TILE_N * WIDE), k = index / (TILE_M * TILE_N * WIDE);
    Left left;
    Right right;
    [[unroll]] for (int e = 0; e < 8; e++) {
        int row = stage * ROWS + i * LANE_ROWS + rowOf(e), channel = k * HELD + columnOf(e);
        f16vec2 pair = unpackFloat2x16((lefts[row] & mask)[channel >> 1]);
        if (SCALED) pair *= unpackFloat2x16((gates[row] & mask)[channel >> 1]);
        left[e] = pair[channel & 1];
        right[e] = halfOf(rights[(stage * TILE_N * WIDE + j) * DEEP + k], e);
    }
    products[i * TILE_N * WIDE + j] = coopMatMulAdd(left, right, products[i * TILE_N * WIDE + j]);
}

void multiplyStep(int stage, int step) {
    uvec4 mask = MASKED != 0 ? channelMask(depthOf(step)) : uvec4(~0u);
    [[unroll]] for (int index = 0; index < TILE_M * TILE_N * WIDE * DEEP; index++) multiply(stage, index, mask);
}

void main() {
    lane = int(gl_SubgroupInvocationID);
    int worker = int(gl_SubgroupID % uint(WORKERS_M * WORKERS_N));
    int part = WORKERS_K > 1 ? int(gl_SubgroupID / uint(WORKERS_M * WORKERS_N)) : 0;
    int block = (groupId().x * WORKERS_N + worker % WORKERS_N) * TILE_N;
    firstRow = (groupId().y * WORKERS_M + worker / WORKERS_N) * TILE_M * SIDE + lane / ROW_LANES;
    firstColumn = 4 * (block * ROW_LANES + lane % ROW_LANES);
    [[unroll]] for (int j = 0; j < TILE_N; j++) {
        int real = min(block + j, ceilDiv(nearExtent().w, 4 * ROW_LANES) - 1);
        blocks[j] = (address2(Position(product(), ivec4(0, 0, real, 0))) >> 3) + lane;
    }
    [[unroll]] for (int i = 0; i < ROWS; i++) {
        rows[i] = rowAt(firstRow + i * (LANES / ROW_LANES));
        rows[i].address >>= 3;
    }
    [[unroll]] for (int i = 0; i < TILE_M * TILE_N * WIDE; i++) products[i] = Sums(0.0);

    // Steps past the last load zeros, so the loop needs no branches and no tail.
    [[unroll]] for (int stage = 0; stage < (SEPARABLE != 0 ? 0 : STAGES); stage++) loadStep(stage, part + stage * WORKERS_K);
    fetchEarly(part);
    [[dont_unroll]] for (int step = part; step < stepCount(); step += STAGES * WORKERS_K) {
        [[unroll]] for (int stage = 0; stage < STAGES; stage++) {
            if (SEPARABLE != 0) filterStep(step);
            multiplyStep(stage, step + stage * WORKERS_K);
            if (SEPARABLE == 0) loadStep(stage, step + (stage + STAGES) * WORKERS_K);
        }
    }

    [[unroll]] for (int i = 0; i < TILE_M; i++)
        [[unroll]] for (int j = 0; j < TILE_N * WIDE; j++)
            [[unroll]] for (int e = 0; e < 8; e++)
                sums[(i * LANE_ROWS + rowOf(e)) * TILE_N + j / WIDE][j % WIDE * HELD + columnOf(e)] = products[i * TILE_N * WIDE + j][e];
    [[unroll]] for (int i = 0; i < (SCALED ? CELLS : 0); i++) noticeOverflow(sums[i].x);
    finishTile(part, worker * LANES + lane);
}
