#version 450
// The portable convolution and matrix product, for any device and any layout: register tiles in fp32.
//
// A thread makes TILE_M rows of TILE_N vectors of four columns. Neighbouring threads read the same values of
// the picture and neighbouring weights, so the cache does what shared memory would, without its barriers.
// The weights are near = (-, tap, input channel, column).
//
// Its tile makes it other kernels too: with DEPTH 3 it is the stem for a picture's three channels, and with one
// row and many workers along the depth it is the matrix-vector product.

#include "gemm.glsl"

SETTING(DEPTH, 17)  // input channels in a step: 4, or all if there are fewer

const int CELLS = TILE_M * TILE_N, OWNERS = WORKERS_M * WORKERS_N;
#include "gemm_tile.glsl"

int firstRow, firstColumn;

ivec2 cellAt(int index) {
    return ivec2(firstRow + index / TILE_N * WORKERS_M, firstColumn + index % TILE_N * 4 * WORKERS_N);
}

// Past the last channel or column it repeats the last, whose products are then zero or never stored.
vec4 loadWeights(int base, int channel, int column) {
    column = min(column, nearExtent().w - 1 & ~3);
    if ((FORMAT1 & RAGGED) != 0) channel = min(channel, param(CHANNELS) - 1);
    return load2(base + channel * nearStrides2().z + column * nearStrides2().w, nearExtent().w - column);
}

void main() {
    int self = int(gl_LocalInvocationID.x);
    int owner = self % OWNERS, part = WORKERS_K > 1 ? self / OWNERS : 0;
    firstRow = groupId().y * TILE_M * WORKERS_M + owner / WORKERS_N;
    firstColumn = 4 * (groupId().x * TILE_N * WORKERS_N + owner % WORKERS_N);
    fetchEarly(part);

    Row rows[TILE_M];
    [[unroll]] for (int i = 0; i < TILE_M; i++) rows[i] = rowAt(firstRow + i * WORKERS_M);
    [[unroll]] for (int i = 0; i < CELLS; i++) sums[i] = vec4(0);

    for (int tap = 0; tap < KERNEL_W * KERNEL_H; tap++) {
        ivec2 offset = tapOffset(tap % KERNEL_W, tap / KERNEL_W);
        int weights = address2(Position(product(), ivec4(0, tap, 0, 0)));
        vec4 values[TILE_M];  // those in the padding stay 0 for the whole tap
        [[unroll]] for (int i = 0; i < TILE_M; i++) values[i] = vec4(0);

        for (int channel = 4 * part; channel < (DEPTH < 4 ? DEPTH : param(CHANNELS)); channel += 4 * WORKERS_K) {
            int left = param(CHANNELS) - channel;
            [[unroll]] for (int i = 0; i < TILE_M; i++) {
                if (inside(rows[i].corner + offset))
                    values[i] = load1(rows[i].address + addressOffset(offset) + channel * nearStrides1().w, left);
                // What lies past the last channel may be NaN, which a weight of 0 would not cancel.
                if (DEPTH == 4 && (FORMAT1 & RAGGED) != 0)
                    values[i] = pick(lessThan(ivec4(0, 1, 2, 3), ivec4(left)), values[i], vec4(0));
            }
            [[unroll]] for (int k = 0; k < DEPTH; k++) {
                [[unroll]] for (int j = 0; j < TILE_N; j++) {
                    vec4 weight = loadWeights(weights, channel + k, firstColumn + 4 * j * WORKERS_N);
                    [[unroll]] for (int i = 0; i < TILE_M; i++) sums[i * TILE_N + j] += values[i][k] * weight;
                }
            }
        }
    }
    finishTile(part, owner);
}
