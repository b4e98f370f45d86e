#version 450
// Convolution and matrix product on cooperative matrices of any shape, however the driver spreads them over a subgroup.
//
// Both factors go through shared memory as lines along the depth, one for each row and then one for each column.
// The workgroup loads the next step into registers while it multiplies this one. A subgroup makes TILE_M by TILE_N
// matrices of sums, which leave through the same shared memory. The weights are near = (-, -, column, depth).

#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require

#include "gemm.glsl"

const int TAPS = KERNEL_W * KERNEL_H;
#include "gemm_vectors.glsl"

SETTING(PART_DEEP, 22)  // the matrices of a step that each subgroup along the depth takes
SETTING(M, 26) SETTING(N, 27) SETTING(K, 28)  // an M x K matrix times a K x N one
SETTING(LANES, 29)

#define Left coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>

const int THREADS = LANES * WORKERS_M * WORKERS_N * WORKERS_K;
const int ROWS = M * TILE_M * WORKERS_M, COLUMNS = N * TILE_N * WORKERS_N;
const int VECTORS_DEEP = K / 8 * PART_DEEP * WORKERS_K;
const int PITCH = VECTORS_DEEP + 1;  // the odd pitch spreads lines over the banks
const int LINES_AT_ONCE = THREADS / VECTORS_DEEP;
const int PICTURE_LOADS = (ROWS + LINES_AT_ONCE - 1) / LINES_AT_ONCE;
const int WEIGHT_LOADS = (COLUMNS + LINES_AT_ONCE - 1) / LINES_AT_ONCE;

// The sums leave in TILE_M rounds, each with one row of matrices from every subgroup.
const int ROUND_ROWS = M * WORKERS_M, ROW_CELLS = COLUMNS / 4, SUMS_PITCH = ROW_CELLS + 1;
const int OWN_CELLS = (ROUND_ROWS * ROW_CELLS + THREADS - 1) / THREADS;
const int FACTORS_SIZE = (ROWS + COLUMNS) * PITCH, SUMS_SIZE = WORKERS_K * ROUND_ROWS * SUMS_PITCH;

shared uvec4 staging[FACTORS_SIZE > SUMS_SIZE ? FACTORS_SIZE : SUMS_SIZE];

ivec3 worker;  // this subgroup's place down, across and along the depth
Row rows[PICTURE_LOADS];
int columns[WEIGHT_LOADS];
uvec4 nextPicture[PICTURE_LOADS], nextGates[PICTURE_LOADS], nextWeights[WEIGHT_LOADS];
// The sums while they grow, and once they are whole. gemm_factors.glsl says why these are two arrays.
Sums running[TILE_M * TILE_N], sums[TILE_M * TILE_N];

// What a thread's i-th load fetches. If there are more threads than vectors, some do the same work twice.
int loadedLine(int i, int lines) { return int((gl_LocalInvocationID.x / uint(VECTORS_DEEP) + uint(i * LINES_AT_ONCE)) % uint(lines)); }
int loadedVector() { return int(gl_LocalInvocationID.x % uint(VECTORS_DEEP)); }

// Past the end of the depth, the picture is zeros and the weights repeat the last.
void loadStep(int first) {
    ivec2 depth = depthAt(first + loadedVector()), offset = tapOffset(depth.x);
    [[unroll]] for (int i = 0; i < PICTURE_LOADS; i++) {
        nextPicture[i] = uvec4(0);
        if (isReal(depth) && inside(rows[i].corner, offset)) nextPicture[i] = pictureAt((rows[i].address >> 3) + (addressOffset(offset) >> 3) + depth.y);
        if (GATED) nextGates[i] = gateAt((rows[i].gate >> 3) + min(depth.y, pixelVectors() - 1));
    }
    [[unroll]] for (int i = 0; i < WEIGHT_LOADS; i++) nextWeights[i] = weightsAt(columns[i] + min(first + loadedVector(), TAPS * pixelVectors() - 1));
}

uint times(uint a, uint b) { return packFloat2x16(unpackFloat2x16(a) * unpackFloat2x16(b)); }
uvec4 times(uvec4 a, uvec4 b) { return uvec4(times(a.x, b.x), times(a.y, b.y), times(a.z, b.z), times(a.w, b.w)); }

void stageStep(int first) {
    uvec4 mask = MASKED != 0 ? channelMask(depthAt(first + loadedVector())) : uvec4(~0u);
    [[unroll]] for (int i = 0; i < PICTURE_LOADS; i++)
        staging[loadedLine(i, ROWS) * PITCH + loadedVector()] = mask & (GATED ? times(nextPicture[i], nextGates[i]) : nextPicture[i]);
    [[unroll]] for (int i = 0; i < WEIGHT_LOADS; i++) staging[(ROWS + loadedLine(i, COLUMNS)) * PITCH + loadedVector()] = nextWeights[i];
}

void multiply(int vector) {
    Right rights[TILE_N];
    [[unroll]] for (int j = 0; j < TILE_N; j++)
        coopMatLoad(rights[j], staging, (ROWS + (worker.y * TILE_N + j) * N) * PITCH + vector, PITCH, gl_CooperativeMatrixLayoutColumnMajor);
    [[unroll]] for (int i = 0; i < TILE_M; i++) {
        Left left;
        coopMatLoad(left, staging, (i * ROUND_ROWS + worker.x * M) * PITCH + vector, PITCH, gl_CooperativeMatrixLayoutRowMajor);
        [[unroll]] for (int j = 0; j < TILE_N; j++) running[i * TILE_N + j] = coopMatMulAdd(left, rights[j], running[i * TILE_N + j]);
    }
}

// The row and the vector of a thread's i-th cell within a round, and that cell in the result.
ivec2 ownSlot(int i) {
    uint index = gl_LocalInvocationID.x + uint(i * THREADS);
    return ivec2(index / uint(ROW_CELLS), index % uint(ROW_CELLS));
}
Cell cellAt(int round, ivec2 slot) { return cellOf(groupId().y * ROWS + round * ROUND_ROWS + slot.x, groupId().x * COLUMNS + 4 * slot.y); }

void finishRound(int round) {
    Extras extras[OWN_CELLS];
    [[unroll]] for (int i = 0; i < OWN_CELLS; i++) extras[i] = fetchCell(cellAt(round, ownSlot(i)));
    barrier();
    [[unroll]] for (int j = 0; j < TILE_N; j++) {
        int corner = (worker.z * ROUND_ROWS + worker.x * M) * SUMS_PITCH + (worker.y * TILE_N + j) * (N / 4);
        coopMatStore(sums[round * TILE_N + j], staging, corner, SUMS_PITCH, gl_CooperativeMatrixLayoutRowMajor);
    }
    barrier();
    [[unroll]] for (int i = 0; i < OWN_CELLS; i++) {
        ivec2 slot = ownSlot(i);
        if (OWN_CELLS * THREADS > ROUND_ROWS * ROW_CELLS && slot.x >= ROUND_ROWS) continue;
        vec4 total = vec4(0);
        [[unroll]] for (int part = 0; part < WORKERS_K; part++) total += uintBitsToFloat(staging[(part * ROUND_ROWS + slot.x) * SUMS_PITCH + slot.y]);
        if (GATED) noticeOverflow(total.x);
        finishCell(cellAt(round, slot), total, extras[i]);
    }
}

void work() {
    worker = ivec3(uvec3(gl_SubgroupID) / uvec3(WORKERS_N, 1, WORKERS_M * WORKERS_N) % uvec3(WORKERS_M, WORKERS_N, WORKERS_K));
    [[unroll]] for (int i = 0; i < PICTURE_LOADS; i++) rows[i] = rowAt(groupId().y * ROWS + loadedLine(i, ROWS));
    [[unroll]] for (int i = 0; i < WEIGHT_LOADS; i++) {
        int column = min(groupId().x * COLUMNS + loadedLine(i, COLUMNS), nearExtent().w - 1);
        columns[i] = address2(Position(product(), ivec4(0, 0, column, 0))) >> 3;
    }
    [[unroll]] for (int i = 0; i < TILE_M * TILE_N; i++) running[i] = Sums(0.0);

    loadStep(0);
    [[dont_unroll]] for (int first = 0; first < TAPS * pixelVectors(); first += VECTORS_DEEP) {
        barrier();
        stageStep(first);
        barrier();
        loadStep(first + VECTORS_DEEP);
        [[unroll]] for (int k = 0; k < PART_DEEP; k++) multiply((worker.z * PART_DEEP + k) * (K / 8));
    }
    [[unroll]] for (int i = 0; i < TILE_M * TILE_N; i++) sums[i] = running[i];
    [[unroll]] for (int round = 0; round < TILE_M; round++) finishRound(round);
    reportOverflow();
}
