// The first convolution of a network, which reads the input as it was uploaded and so saves the copy before it.
//
// There are too few channels to make a vector. So a vector is one line of the window in one channel, padded with zeros,
// and the depth runs through the lines of each channel in turn.

void gatherRows(int stage, int vector) {
    int channel = int(uint(vector) / uint(KERNEL_H)), y = vector - channel * KERNEL_H;
    uint real = maskOf(channel < param(CHANNELS));
    int plane = min(channel, param(CHANNELS) - 1) * nearStrides1().w;
    [[unroll]] for (int i = 0; i < ROWS; i++) {
        uint line[8];
        [[unroll]] for (int x = 0; x < 8; x++) {
            ivec2 offset = tapOffset(x, y);
            line[x] = 0u;
            if (x < KERNEL_W) line[x] = floatBitsToUint(read1(nearestAddress(rows[i], offset) + plane)) & maskOf(inside(rows[i].corner, offset)) & real;
            peak = max(peak, line[x] << 1);
        }
        [[unroll]] for (int j = 0; j < 4; j++)
            loaded[stage * ROWS + i][j] = packFloat2x16(f16vec2(uintBitsToFloat(uvec2(line[2 * j], line[2 * j + 1]))));
    }
}
