#version 450
// The portable convolution and matrix product for small and odd shapes: register tiles, read straight from memory.
//
// Neighbouring threads read the same values of the picture and neighbouring weights, so the cache does what
// shared memory would, without its barriers. Its tile makes it other kernels too: with DEPTH 3 it is the stem for
// a picture's three channels, and with one row and many workers along the depth it is the matrix-vector product.

#include "gemm.glsl"

const int BORROWED = 0;
#include "gemm_plain.glsl"

SETTING(DEPTH, 22)  // input channels in a step: 4, or all if there are fewer

Row rows[TILE_M];

void addStep(int x, int y, int channel) {
    vec4 values[TILE_M];
    [[unroll]] for (int i = 0; i < TILE_M; i++) {
        values[i] = vec4(0);
        if (inside(rows[i].corner, tapOffset(x, y))) values[i] = loadPicture(rows[i], tapOffset(x, y), channel, DEPTH);
    }
    [[unroll]] for (int k = 0; k < DEPTH; k++) {
        int real = DEPTH == 4 && (FORMAT1 & RAGGED) != 0 ? min(channel + k, param(CHANNELS) - 1) : channel + k;
        [[unroll]] for (int j = 0; j < TILE_N; j++) {
            vec4 weight = loadWeights(y * KERNEL_W + x, real, columnOf(j));
            [[unroll]] for (int i = 0; i < TILE_M; i++) running[i * TILE_N + j] += values[i][k] * weight;
        }
    }
}

void work() {
    begin();
    [[unroll]] for (int i = 0; i < TILE_M; i++) rows[i] = rowAt(rowOf(i * TILE_N));

    [[dont_unroll]] for (int y = 0; y < KERNEL_H; y++)
        [[dont_unroll]] for (int x = 0; x < KERNEL_W; x++)
            for (int channel = 4 * part; channel < (DEPTH < 4 ? DEPTH : param(CHANNELS)); channel += 4 * WORKERS_K) addStep(x, y, channel);
    endSums();
    finishTile();
}
