// A depthwise convolution worked out as the 1x1 convolution after it loads its rows, which saves a dispatch.
//
// The window is the depthwise one's. Binding 6 holds, for each vector of eight channels, the bias and then the taps.
// The few terms are summed in fp16, and then pass through a leaky ReLU and a clamp.

SETTING(SLOPE, 23) SETTING(LOWEST, 24) SETTING(HIGHEST, 25)

f16vec2 twice(int where) { return f16vec2(intBitsToFloat(param(where))); }

void filterRows(int stage, int vector, uvec4 mask) {
    int table = (param(OFFSET6) >> 3) + vector * (1 + KERNEL_W * KERNEL_H);
    f16vec2 totals[ROWS * 4];
    [[unroll]] for (int i = 0; i < ROWS * 4; i++) totals[i] = unpackFloat2x16(gate[table][i % 4]);
    [[unroll]] for (int tap = 0; tap < KERNEL_W * KERNEL_H; tap++) {
        ivec2 offset = tapOffset(tap % KERNEL_W, tap / KERNEL_W);
        uvec4 factors = gate[table + 1 + tap];
        [[unroll]] for (int i = 0; i < ROWS; i++) {
            uvec4 bits = uvec4(0);
            if (inside(rows[i].corner + offset)) bits = picture[rows[i].address + (addressOffset(offset) >> 3) + vector];
            [[unroll]] for (int j = 0; j < 4; j++)
                totals[4 * i + j] = fma(unpackFloat2x16(bits[j]), unpackFloat2x16(factors[j]), totals[4 * i + j]);
        }
    }
    uint carries = 0u;  // adding 1 to an exponent of all ones carries into the sign's place
    [[unroll]] for (int i = 0; i < ROWS * 4; i++) {
        carries |= (packFloat2x16(totals[i]) & mask[i % 4] & 0x7C007C00u) + 0x04000400u;
        f16vec2 bent = fma(min(totals[i], f16vec2(0)), twice(SLOPE), max(totals[i], f16vec2(0)));
        lefts[stage * ROWS + i / 4][i % 4] = packFloat2x16(clamp(bent, twice(LOWEST), twice(HIGHEST)));
    }
    if ((carries & 0x80008000u) != 0u) overflowed = 1u;
}
