// A depthwise convolution worked out as the 1x1 convolution after it loads its rows, which saves a dispatch.
//
// The window is the depthwise one's. Binding 6 holds, for each vector of eight channels, the bias and then the taps.
// The few terms are summed in fp16, and then pass through a leaky ReLU and a clamp.

SETTING(SLOPE, 27) SETTING(LOWEST, 28) SETTING(HIGHEST, 29)

const int SPAN = (ROWS - 1) * STRIDE_H + (KERNEL_H - 1) * DILATION_H + 1;  // the lines of a patch's window

f16vec2 twice(int where) { return f16vec2(intBitsToFloat(param(where))); }

f16vec2 filtered[ROWS * 4];

// Each vector of the patch's window is loaded once, for all the pixels that have it as a tap.
void addVector(int x, int y, int vector, int table) {
    ivec2 offset = ivec2(x * DILATION_W, y);
    int index = (rows[0].address >> 3) + vector + vectorOffset(offset);
    uvec4 bits = uvec4(0);
    if (inside(rows[0].corner, offset)) bits = pictureAt(index);
    [[unroll]] for (int i = 0; i < ROWS; i++) {
        int down = y - i * STRIDE_H;
        if (down < 0 || down % DILATION_H != 0 || down / DILATION_H >= KERNEL_H) continue;
        uvec4 factors = gateAt(table + 1 + down / DILATION_H * KERNEL_W + x);
        [[unroll]] for (int j = 0; j < 4; j++) filtered[4 * i + j] = fma(unpackFloat2x16(bits[j]), unpackFloat2x16(factors[j]), filtered[4 * i + j]);
    }
}

void filterRows(int stage, int vector, uvec4 mask) {
    int table = (param(OFFSET6) >> 3) + vector * (1 + KERNEL_W * KERNEL_H);
    uvec4 biases = gateAt(table);
    [[unroll]] for (int i = 0; i < ROWS * 4; i++) filtered[i] = unpackFloat2x16(biases[i % 4]);
    [[unroll]] for (int i = 0; i < SPAN * KERNEL_W; i++) addVector(i % KERNEL_W, i / KERNEL_W, vector, table);
    uint carries = 0u;  // adding 1 to an exponent of all ones carries into the sign's place
    [[unroll]] for (int i = 0; i < ROWS * 4; i++) {
        carries |= (packFloat2x16(filtered[i]) & (MASKED != 0 ? mask[i % 4] : ~0u) & 0x7C007C00u) + 0x04000400u;
        f16vec2 bent = fma(min(filtered[i], f16vec2(0)), twice(SLOPE), max(filtered[i], f16vec2(0)));
        loaded[stage * ROWS + i / 4][i % 4] = packFloat2x16(clamp(bent, twice(LOWEST), twice(HIGHEST)));
    }
    if ((carries & 0x80008000u) != 0u) overflowed = 1u;
}
