#version 450
// The portable convolution and matrix product for large shapes: register tiles, fed through shared memory.
//
// A step takes VECTORS_DEEP vectors of four channels of one tap. The workgroup loads the next step into
// registers while it multiplies the one in shared memory, so memory's latency is hidden.

#include "gemm_plain.glsl"

SETTING(PART_DEEP, 18)  // the vectors of a step that each worker along the depth takes

const int THREADS = OWNERS * WORKERS_K;
const int VECTORS_DEEP = PART_DEEP * WORKERS_K;
const int ROWS = TILE_M * WORKERS_M, COLUMNS = TILE_N * WORKERS_N;
const int PITCH = ROWS + (VECTORS_DEEP < 8 ? 8 / VECTORS_DEEP : 1);  // spreads the stores over the banks
const int PICTURE_LOADS = (ROWS * VECTORS_DEEP + THREADS - 1) / THREADS;
const int WEIGHT_LOADS = (4 * VECTORS_DEEP * COLUMNS + THREADS - 1) / THREADS;

shared vec4 pictureTile[VECTORS_DEEP * PITCH];
shared vec4 weightTile[4 * VECTORS_DEEP * COLUMNS];

Row rows[PICTURE_LOADS];
vec4 nextPicture[PICTURE_LOADS], nextWeights[WEIGHT_LOADS];

// What a thread's i-th load fetches. If there are more threads than vectors, some do the same work twice.
ivec2 pictureSlot(int i) {
    uint self = gl_LocalInvocationID.x;
    return ivec2((self / uint(VECTORS_DEEP) + uint(i * THREADS / VECTORS_DEEP)) % uint(ROWS), self % uint(VECTORS_DEEP));
}
int weightSlot(int i) { return int((gl_LocalInvocationID.x % uint(THREADS) + uint(i * THREADS)) % uint(4 * VECTORS_DEEP * COLUMNS)); }

void loadStep(int tap, int first) {
    ivec2 offset = tapOffset(tap % KERNEL_W, tap / KERNEL_W);
    [[unroll]] for (int i = 0; i < PICTURE_LOADS; i++) {
        int channel = first + 4 * pictureSlot(i).y;
        nextPicture[i] = vec4(0);
        if (channel < param(CHANNELS) && inside(rows[i].corner + offset)) nextPicture[i] = loadPicture(rows[i], offset, channel);
    }
    [[unroll]] for (int i = 0; i < WEIGHT_LOADS; i++) {
        int channel = min(first + weightSlot(i) / COLUMNS, param(CHANNELS) - 1);
        nextWeights[i] = loadWeights(tap, channel, groupColumn() + 4 * (weightSlot(i) % COLUMNS));
    }
}

void main() {
    begin();
    [[unroll]] for (int i = 0; i < PICTURE_LOADS; i++) rows[i] = rowAt(groupRow() + pictureSlot(i).x);
    int tap = 0, first = 0;
    loadStep(tap, first);

    [[dont_unroll]] while (tap < KERNEL_W * KERNEL_H) {
        barrier();
        [[unroll]] for (int i = 0; i < PICTURE_LOADS; i++) pictureTile[pictureSlot(i).y * PITCH + pictureSlot(i).x] = nextPicture[i];
        [[unroll]] for (int i = 0; i < WEIGHT_LOADS; i++) weightTile[weightSlot(i)] = nextWeights[i];
        barrier();
        first += 4 * VECTORS_DEEP;
        if (first >= param(CHANNELS)) {
            first = 0;
            tap++;
        }
        loadStep(min(tap, KERNEL_W * KERNEL_H - 1), first);

        [[unroll]] for (int v = 0; v < PART_DEEP; v++) {
            int vector = part * PART_DEEP + v;
            vec4 values[TILE_M];
            [[unroll]] for (int i = 0; i < TILE_M; i++) values[i] = pictureTile[vector * PITCH + i * WORKERS_M + owner / WORKERS_N];
            [[unroll]] for (int k = 0; k < 4; k++) {
                [[unroll]] for (int j = 0; j < TILE_N; j++) {
                    vec4 weight = weightTile[(4 * vector + k) * COLUMNS + j * WORKERS_N + owner % WORKERS_N];
                    [[unroll]] for (int i = 0; i < TILE_M; i++) running[i * TILE_N + j] += values[i][k] * weight;
                }
            }
        }
    }
    endSums();
    finishTile(part, owner);
}
