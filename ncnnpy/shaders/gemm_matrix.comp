#version 450
// Convolution and matrix product on cooperative matrices, with no shared memory on the way in.
//
// The order of the depth and of the columns is free so long as the weights agree. So each lane fills its elements of
// the left matrices from plain 16-byte loads of its own pixels, the weights are packed as each lane wants them,
// and a lane's sums come out as runs of four channels, ready for the epilogue.
//
// A subgroup makes TILE_M half matrices down and TILE_N blocks of 4 * ROW_LANES columns across. A step takes eight input
// channels of one tap for each of ROW_LANES lanes. The loads of STAGES steps are in flight at once.
// The weights are near.z = the block of columns, and within it (step, line, matrix, lane) of 16 bytes each.
// In the form IN_ROWS they are not packed: near.z is the column, and a lane loads from its own columns as from its pixels.
//
// In the tall form, a lane's pixels lie one above the other, and a step takes a tap from each line of the window.
// Neighbours then share their loads: eight pixels take 10 where they would take 24.

#define AWAITS_LATER
#include "matrices.glsl"
#include "gemm.glsl"

SETTING(STAGES, 22)
SETTING(FORM, 26)
const int PLAIN = 0, IN_ROWS = 1, TALL = 2, SEPARABLE = 3, STEM = 4;  // separable.glsl and stem.glsl have the last two

const bool AHEAD = FORM != SEPARABLE && FORM != STEM;  // those have many loads in flight within a step
const bool UPRIGHT = FORM == TALL || FORM == SEPARABLE;  // whether a lane's pixels are one patch
const bool SCALED = GATED && FORM != SEPARABLE;
const int LINES = FORM == TALL ? KERNEL_H : 1;
const int TAPS = FORM == SEPARABLE ? 1 : KERNEL_W * KERNEL_H / LINES;

// Matrix i has a lane's rows i, i + MATRICES and so on. So in the tall form, one line's matrices serve the next line too.
const int ROWS = TILE_M * LANE_ROWS / 2, MATRICES = (TILE_M + 1) / 2;
const int APART = FORM == TALL ? STRIDE_H : 1;  // the loads of neighbouring rows
const int LOADS = (ROWS - 1) * APART + LINES, LEFTS = (MATRICES - 1) * APART + LINES;
const int DEEP = 8 / HELD;  // matrices along the depth of a step
const int WIDE = 4 / HELD;  // matrices across a block
const int RIGHTS = TILE_N * WIDE * DEEP;  // of one line
const int CELLS = ROWS * TILE_N, OWNERS = WORKERS_M * WORKERS_N * LANES, BORROWED = 0;
#include "gemm_tile.glsl"
#include "gemm_vectors.glsl"

int firstRow, firstColumn, lane;
int blocks[TILE_N];  // where this lane's weights start
int columns[RIGHTS];  // the same in the form IN_ROWS
Row rows[UPRIGHT ? 1 : ROWS];
uvec4 loaded[STAGES * LOADS], gates[STAGES * LOADS], rights[STAGES * LINES * RIGHTS];
uint masks[STAGES * LOADS];
Left lefts[LEFTS * DEEP];
Sums products[MATRICES * TILE_N * WIDE];

Cell cellAt(int index) {
    int row = int(uint(index) / uint(TILE_N)), column = firstColumn + int(uint(index) % uint(TILE_N)) * 4 * ROW_LANES;
    return UPRIGHT ? cellOf(firstRow, column, ivec2(0, row)) : cellOf(firstRow + row * (LANES / ROW_LANES), column);
}

int stepCount() { return ceilDiv(FORM == STEM ? KERNEL_H * param(CHANNELS) : TAPS * pixelVectors(), ROW_LANES); }

// The place along the depth that this lane takes in a step.
int vectorOf(int step) { return step * ROW_LANES + int(uint(lane) % uint(ROW_LANES)); }

int vectorOffset(ivec2 offset) { return offset.x * (nearStrides1().z >> 3) + offset.y * (nearStrides1().y >> 3); }

#include "separable.glsl"
#include "stem.glsl"

// What is outside the picture or past the depth is loaded from a place that exists, and masked as the matrices are
// filled. That costs nothing, since each word has to be moved there anyway, and it leaves the loop without branches.
void loadRows(int stage, ivec2 depth) {
    int vector = min(depth.y, pixelVectors() - 1);
    [[unroll]] for (int i = 0; i < LOADS; i++) {
        Row row = rows[UPRIGHT ? 0 : i];
        ivec2 offset = UPRIGHT ? ivec2(min(depth.x, TAPS - 1), i) : tapOffset(depth.x);
        bool real = isReal(depth), across = insideAcross(row.corner, offset), down = insideDown(row.corner, offset);
        int index = (row.address >> 3) + (vectorOffset(offset) + vector);
        if (UPRIGHT) index = (row.picture >> 3) + nearestAddress(row.corner, offset, nearStrides1().z >> 3, nearStrides1().y >> 3) + vector;
        else if (TAPS > 1 || PADDED != 0) index = real && across && down ? index : param(OFFSET1) >> 3;
        loaded[stage * LOADS + i] = pictureAt(index);
        masks[stage * LOADS + i] = maskOf(real && across && down);
        if (SCALED) gates[stage * LOADS + i] = gateAt((row.gate >> 3) + vector);
    }
}

void loadWeights(int stage, int line, int step) {
    int real = min(step, stepCount() - 1);
    [[unroll]] for (int i = 0; i < RIGHTS; i++) {
        int index = blocks[i / (WIDE * DEEP)] + ((real * LINES + line) * WIDE * DEEP + i % (WIDE * DEEP)) * LANES;
        if (FORM == IN_ROWS) index = columns[i] + min(vectorOf(step), pixelVectors() - 1);
        rights[(stage * LINES + line) * RIGHTS + i] = weightsAt(index);
    }
}

void loadLeft(int stage, int step) {
    if (FORM == SEPARABLE) filterRows(stage, min(vectorOf(step), pixelVectors() - 1), channelMask(depthAt(vectorOf(step))));
    else if (FORM == STEM) gatherRows(stage, vectorOf(step));
    else loadRows(stage, depthAt(vectorOf(step)));
}

void fillLeft(int stage, int index, uvec4 channels) {
    [[unroll]] for (int e = 0; e < 8; e++) {
        int load = stage * LOADS + index / DEEP + min(rowOf(e) * MATRICES, ROWS - MATRICES) * APART;
        int channel = index % DEEP * HELD + columnOf(e);
        uvec4 mask = AHEAD ? channels & masks[load] : channels;
        f16vec2 pair = unpackFloat2x16((loaded[load] & mask)[channel >> 1]);
        if (SCALED) pair *= unpackFloat2x16((gates[load] & mask)[channel >> 1]);
        lefts[index][e] = pair[channel & 1];
    }
}

void multiply(int stage, int line, int index) {
    int j = index % (TILE_N * WIDE), k = index / (TILE_N * WIDE), first = (stage * LINES + line) * RIGHTS + j * DEEP;
    Right right;
    [[unroll]] for (int e = 0; e < 8; e++)
        right[e] = FORM == IN_ROWS ? halfOf(rights[first + rightColumnOf(e)], k * HELD + rightDepthOf(e)) : halfOf(rights[first + k], e);
    [[unroll]] for (int i = 0; i < MATRICES; i++)
        products[i * TILE_N * WIDE + j] = coopMatMulAdd(lefts[(i * APART + line) * DEEP + k], right, products[i * TILE_N * WIDE + j]);
}

// With `again`, each register is loaded again, for the step that this stage takes next, as soon as it is spent.
void multiplyStep(int stage, int step, bool again) {
    uvec4 channels = MASKED != 0 ? channelMask(depthAt(vectorOf(step))) : uvec4(~0u);
    [[unroll]] for (int i = 0; i < LEFTS * DEEP; i++) fillLeft(stage, i, channels);
    if (again) loadRows(stage, depthAt(vectorOf(step + STAGES * WORKERS_K)));
    [[unroll]] for (int line = 0; line < LINES; line++) {
        [[unroll]] for (int i = 0; i < RIGHTS; i++) multiply(stage, line, i);
        if (again) loadWeights(stage, line, step + STAGES * WORKERS_K);
    }
}

void loadRights(int step) {
    [[unroll]] for (int i = 0; i < STAGES * LINES; i++) loadWeights(i / LINES, i % LINES, step + i / LINES * WORKERS_K);
}

void loadLefts(int step) {
    [[unroll]] for (int stage = 0; stage < STAGES; stage++) loadLeft(stage, step + stage * WORKERS_K);
}

void multiplyStages(int step, bool again) {
    [[unroll]] for (int stage = 0; stage < STAGES; stage++) multiplyStep(stage, step + stage * WORKERS_K, again);
}

void work() {
    lane = int(gl_SubgroupInvocationID);
    uint worker = gl_SubgroupID % uint(WORKERS_M * WORKERS_N);
    owner = int(worker) * LANES + lane;
    part = WORKERS_K > 1 ? int(gl_SubgroupID / uint(WORKERS_M * WORKERS_N)) : 0;
    int block = (groupId().x * WORKERS_N + int(worker % uint(WORKERS_N))) * TILE_N;
    firstRow = (groupId().y * WORKERS_M + int(worker / uint(WORKERS_N))) * rows.length() * (LANES / ROW_LANES) + int(uint(lane) / uint(ROW_LANES));
    firstColumn = 4 * vectorOf(block);
    [[unroll]] for (int j = 0; j < TILE_N; j++) {
        int real = min(block + j, ceilDiv(nearExtent().w, 4 * ROW_LANES) - 1);
        blocks[j] = (address2(Position(product(), ivec4(0, 0, real, 0))) >> 3) + lane;
    }
    [[unroll]] for (int i = 0; i < (FORM == IN_ROWS ? RIGHTS : 0); i++) {
        int slot = slotOf(lane / ROW_LANES + i % DEEP * (LANES / ROW_LANES));
        int column = 4 * ((block + i / (WIDE * DEEP)) * ROW_LANES + slot / HELD) + i / DEEP % WIDE * HELD + slot % HELD;
        columns[i] = address2(Position(product(), ivec4(0, 0, min(column, nearExtent().w - 1), 0))) >> 3;
    }
    [[unroll]] for (int i = 0; i < rows.length(); i++) rows[i] = rowAt(firstRow + i * (LANES / ROW_LANES));
    [[unroll]] for (int i = 0; i < MATRICES * TILE_N * WIDE; i++) products[i] = Sums(0.0);

    // A stage past the last step has zeros on the left.
    int step = part, ahead = AHEAD ? STAGES * WORKERS_K : 0;
    if ((FORMAT2 & FRESH) != 0) awaitOperands();
    if (AHEAD) loadRights(step);
    if ((FORMAT2 & FRESH) == 0) awaitOperands();
    if (AHEAD) loadLefts(step);
    if (EARLY) fetchBatch(0);
    [[dont_unroll]] for (; step + ahead < stepCount(); step += STAGES * WORKERS_K) {
        if (!AHEAD) loadRights(step);
        if (!AHEAD) loadLefts(step);
        multiplyStages(step, AHEAD);
    }
    if (AHEAD) multiplyStages(step, false);

    [[unroll]] for (int i = 0; i < MATRICES * TILE_N * WIDE; i++) {
        [[unroll]] for (int e = 0; e < 8; e++) {
            int row = i / (TILE_N * WIDE) + rowOf(e) * MATRICES, j = i % (TILE_N * WIDE);
            if (row < ROWS) sums[row * TILE_N + j / WIDE][j % WIDE * HELD + columnOf(e)] = products[i][e];
        }
    }
    [[unroll]] for (int i = 0; i < (SCALED ? CELLS : 0); i++) noticeOverflow(sums[i].x);
    finishTile();
}
