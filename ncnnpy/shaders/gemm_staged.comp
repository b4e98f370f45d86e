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
const int PITCH = ROWS + (VECTORS_DEEP < 8 * BUNDLED ? 8 * BUNDLED / VECTORS_DEEP : 1);  // spreads the stores over the banks
const int BUNDLES = 4 / BUNDLED * VECTORS_DEEP * COLUMNS;
const int PICTURE_LOADS = (ROWS * VECTORS_DEEP + THREADS - 1) / THREADS;
const int WEIGHT_LOADS = (BUNDLES + THREADS - 1) / THREADS;

shared Factors pictureTile[VECTORS_DEEP * PITCH];
shared Bundle weightTile[BUNDLES];

Row rows[PICTURE_LOADS];
Factors nextPicture[PICTURE_LOADS];
Bundle nextWeights[WEIGHT_LOADS];

// What a thread's i-th load fetches. If there are more threads than vectors, some do the same work twice.
ivec2 pictureSlot(int i) {
    uint self = gl_LocalInvocationID.x;
    return ivec2((self / uint(VECTORS_DEEP) + uint(i * THREADS / VECTORS_DEEP)) % uint(ROWS), self % uint(VECTORS_DEEP));
}
int weightSlot(int i) { return int((gl_LocalInvocationID.x % uint(THREADS) + uint(i * THREADS)) % uint(BUNDLES)); }

void loadStep(int tap, int first) {
    ivec2 offset = tapOffset(tap % KERNEL_W, tap / KERNEL_W);
    [[unroll]] for (int i = 0; i < PICTURE_LOADS; i++) {
        int channel = first + 4 * pictureSlot(i).y;
        nextPicture[i] = Factors(0);
        if (channel < param(CHANNELS) && inside(rows[i].corner + offset)) nextPicture[i] = loadPicture(rows[i], offset, channel);
    }
    [[unroll]] for (int i = 0; i < WEIGHT_LOADS; i++) {
        int bundle = min(bundleOf(first) + weightSlot(i) / COLUMNS, lastBundle());
        nextWeights[i] = loadWeights(tap, bundle, groupColumn() + 4 * (weightSlot(i) % COLUMNS));
    }
}

void main() {
    begin();
    [[unroll]] for (int i = 0; i < PICTURE_LOADS; i++) rows[i] = rowAt(groupRow() + pictureSlot(i).x);
    int tap = 0, first = 0;
    loadStep(tap, first);

    [[dont_unroll]] while (tap < KERNEL_W * KERNEL_H) {
        barrier();
        [[unroll]] for (int i = 0; i < PICTURE_LOADS; i++) pictureTile[stagedAt(pictureSlot(i).y, pictureSlot(i).x, PITCH)] = nextPicture[i];
        [[unroll]] for (int i = 0; i < WEIGHT_LOADS; i++) weightTile[weightSlot(i)] = nextWeights[i];
        barrier();
        first += 4 * VECTORS_DEEP;
        if (first >= param(CHANNELS)) {
            first = 0;
            tap++;
        }
        loadStep(min(tap, KERNEL_W * KERNEL_H - 1), first);

        beginStep();
        [[unroll]] for (int v = 0; v < PART_DEEP; v++) {
            Factors values[TILE_M];
            [[unroll]] for (int i = 0; i < TILE_M; i++) values[i] = pictureTile[part * PART_DEEP * PITCH + stagedAt(v, i * WORKERS_M + owner / WORKERS_N, PITCH)];
            [[unroll]] for (int k = 0; k < 4 / BUNDLED; k++) {
                [[unroll]] for (int j = 0; j < TILE_N; j++) {
                    Bundle weights = weightTile[((part * PART_DEEP + v) * (4 / BUNDLED) + k) * COLUMNS + j * WORKERS_N + owner % WORKERS_N];
                    [[unroll]] for (int i = 0; i < TILE_M; i++) addProduct(i * TILE_N + j, values[i], k, weights);
                }
            }
        }
        endStep();
    }
    endSums();
    finishTile(part, owner);
}
