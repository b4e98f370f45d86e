#version 450
// The portable convolution and matrix product for small and odd shapes: register tiles, read straight from memory.
//
// Neighbouring threads read the same values of the picture and neighbouring weights, so the cache does what
// shared memory would, without its barriers. Its tile makes it other kernels too: with DEPTH 3 it is the stem for
// a picture's three channels, and with one row and many workers along the depth it is the matrix-vector product.

#include "gemm_plain.glsl"

SETTING(DEPTH, 18)  // input channels in a step: 4, or all if there are fewer

void main() {
    begin();
    Row rows[TILE_M];
    [[unroll]] for (int i = 0; i < TILE_M; i++) rows[i] = rowAt(cellAt(i * TILE_N).x);

    for (int tap = 0; tap < KERNEL_W * KERNEL_H; tap++) {
        ivec2 offset = tapOffset(tap % KERNEL_W, tap / KERNEL_W);
        vec4 values[TILE_M];  // those in the padding stay 0 for the whole tap
        [[unroll]] for (int i = 0; i < TILE_M; i++) values[i] = vec4(0);

        for (int channel = 4 * part; channel < (DEPTH < 4 ? DEPTH : param(CHANNELS)); channel += 4 * WORKERS_K) {
            [[unroll]] for (int i = 0; i < TILE_M; i++)
                if (inside(rows[i].corner + offset)) values[i] = loadPicture(rows[i], offset, channel);
            [[unroll]] for (int k = 0; k < DEPTH; k++) {
                int real = (FORMAT1 & RAGGED) != 0 ? min(channel + k, param(CHANNELS) - 1) : channel + k;
                [[unroll]] for (int j = 0; j < TILE_N; j++) {
                    vec4 weight = loadWeights(tap, real, cellAt(j).y);
                    [[unroll]] for (int i = 0; i < TILE_M; i++) running[i * TILE_N + j] += values[i][k] * weight;
                }
            }
        }
    }
    endSums();
    finishTile(part, owner);
}
