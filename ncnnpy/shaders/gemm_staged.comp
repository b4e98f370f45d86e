#version 450
// The portable convolution and matrix product for large shapes: register tiles, fed through shared memory.
//
// The depth runs through the vectors of four channels of each tap in turn, and a step takes VECTORS_DEEP of them. The
// workgroup loads the next step into registers while it multiplies the one in shared memory, so memory's latency is hidden.

#include "gemm.glsl"

SETTING(PART_DEEP, 22)  // the vectors of a step that each worker along the depth takes
SETTING(DEPTH, 23)  // the channels in a vector: 4, or all if there are fewer
SETTING(RECIPROCAL, 24)  // of the vectors of a pixel

SETTING(SEPARABLE, 25)  // whether the window belongs to a depthwise convolution that comes first
SETTING(SLOPE, 26) SETTING(LOWEST, 27) SETTING(HIGHEST, 28)

const int TAPS = SEPARABLE != 0 ? 1 : KERNEL_W * KERNEL_H;
const int THREADS = WORKERS_M * WORKERS_N * WORKERS_K;
const int VECTORS_DEEP = PART_DEEP * WORKERS_K;
const int ROWS = TILE_M * WORKERS_M, COLUMNS = TILE_N * WORKERS_N;
const int PITCH = ROWS + (VECTORS_DEEP < 8 * BUNDLED ? 8 * BUNDLED / VECTORS_DEEP : 1);  // spreads the stores over the banks
const int BUNDLES = 4 / BUNDLED * VECTORS_DEEP * COLUMNS;
const int PICTURE_LOADS = (ROWS * VECTORS_DEEP + THREADS - 1) / THREADS;
const int WEIGHT_LOADS = (BUNDLES + THREADS - 1) / THREADS;

const int BORROWED = BUNDLES;  // the weights of a step
#include "gemm_plain.glsl"

shared Factors pictureTile[VECTORS_DEEP * PITCH];

Row rows[PICTURE_LOADS];
Factors nextPicture[PICTURE_LOADS];
Bundle nextWeights[WEIGHT_LOADS];

// What a thread's i-th load fetches. If there are more threads than vectors, some do the same work twice.
ivec2 pictureSlot(int i) {
    uint self = gl_LocalInvocationID.x;
    return ivec2((self / uint(VECTORS_DEEP) + uint(i * THREADS / VECTORS_DEEP)) % uint(ROWS), self % uint(VECTORS_DEEP));
}
int weightSlot(int i) { return int((gl_LocalInvocationID.x % uint(THREADS) + uint(i * THREADS)) % uint(BUNDLES)); }

int pixelVectors() { return DEPTH < 4 ? 1 : ceilDiv(param(CHANNELS), 4); }

// Four channels of the depthwise convolution, from a table at binding 6 as in separable.glsl, and their activation.
vec4 filtered(Row row, int channel) {
    int table = (param(OFFSET6) >> 2) + (channel >> 3) * 2 * (1 + KERNEL_W * KERNEL_H) + (channel >> 2 & 1), left = param(CHANNELS) - channel;
    vec4 total = vector6(table);
    [[unroll]] for (int i = 0; i < KERNEL_W * KERNEL_H; i++) {
        ivec2 offset = tapOffset(i % KERNEL_W, i / KERNEL_W);
        vec4 value = load1(nearestAddress(row, offset) + channel * nearStrides1().w, left);
        total = pick(bvec4(inside(row.corner, offset)), total + value * vector6(table + 2 + 2 * i), total);
    }
    vec4 lowest = vec4(intBitsToFloat(param(LOWEST))), highest = vec4(intBitsToFloat(param(HIGHEST)));
    total = apply(LEAKY_RELU, total, vec4(intBitsToFloat(param(SLOPE))), vec4(0));
    total = pick(lessThan(total, lowest), lowest, pick(greaterThan(total, highest), highest, total));
    return (FORMAT1 & RAGGED) != 0 ? pick(lessThan(ivec4(0, 1, 2, 3), ivec4(left)), total, vec4(0)) : total;
}

void loadRows(int first) {
    int tap = first + pictureSlot(0).y, vector = TAPS == 1 ? tap : DEPTH < 4 ? 0 : peel(tap, pixelVectors(), RECIPROCAL);
    bool real = first + pictureSlot(0).y < TAPS * pixelVectors();
    ivec2 offset = TAPS == 1 ? ivec2(0) : tapOffset(int(uint(tap) % uint(KERNEL_W)), int(uint(tap) / uint(KERNEL_W)));
    [[unroll]] for (int i = 0; i < PICTURE_LOADS; i++) {
        nextPicture[i] = Factors(0);
        if (SEPARABLE != 0) nextPicture[i] = Factors(pick(bvec4(real), filtered(rows[i], 4 * min(vector, pixelVectors() - 1)), vec4(0)));
        else if (inside(rows[i].corner, offset) && real) nextPicture[i] = loadPicture(rows[i], offset, 4 * vector, DEPTH);
    }
}

// With several taps, each one's weights are padded to whole vectors, so they too lie in the order of the depth.
// The loads with a branch come first: if one is last, NVIDIA's compiler copies all that was loaded, and so waits for it.
void loadStep(int first) {
    if (SEPARABLE == 0) loadRows(first);
    [[unroll]] for (int i = 0; i < WEIGHT_LOADS; i++) {
        int bundle = min(bundleOf(4 * first) + weightSlot(i) / COLUMNS, TAPS == 1 ? lastBundle() : bundleOf(4 * TAPS * pixelVectors() - 1));
        nextWeights[i] = loadWeights(0, bundle, groupColumn() + 4 * (weightSlot(i) % COLUMNS));
    }
    if (SEPARABLE != 0) loadRows(first);
}

void work() {
    begin();
    [[unroll]] for (int i = 0; i < PICTURE_LOADS; i++) rows[i] = rowAt(groupRow() + pictureSlot(i).x);
    loadStep(0);

    [[dont_unroll]] for (int first = 0; first < TAPS * pixelVectors(); first += VECTORS_DEEP) {
        barrier();
        [[unroll]] for (int i = 0; i < PICTURE_LOADS; i++) pictureTile[stagedAt(pictureSlot(i).y, pictureSlot(i).x, PITCH)] = nextPicture[i];
        [[unroll]] for (int i = 0; i < WEIGHT_LOADS; i++) scratch[weightSlot(i)] = bundleBits(nextWeights[i]);
        // Before the barrier, because after it a compiler may put these loads off until the products are done.
        if (first + VECTORS_DEEP < TAPS * pixelVectors()) loadStep(first + VECTORS_DEEP);
        barrier();

        beginStep();
        [[unroll]] for (int v = 0; v < PART_DEEP; v++) {
            Factors values[TILE_M];
            [[unroll]] for (int i = 0; i < TILE_M; i++) values[i] = pictureTile[part * PART_DEEP * PITCH + stagedAt(v, i * WORKERS_M + owner / WORKERS_N, PITCH)];
            [[unroll]] for (int k = 0; k < (DEPTH + BUNDLED - 1) / BUNDLED; k++) {
                [[unroll]] for (int j = 0; j < TILE_N; j++) {
                    Bundle weights = asBundle(scratch[((part * PART_DEEP + v) * (4 / BUNDLED) + k) * COLUMNS + j * WORKERS_N + owner % WORKERS_N]);
                    [[unroll]] for (int i = 0; i < TILE_M; i++) addProduct(i * TILE_N + j, values[i], k, weights);
                }
            }
        }
        endStep();
    }
    endSums();
    finishTile();
}
