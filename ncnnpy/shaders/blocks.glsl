// Weights in levels of 4, 6 or 8 bits, at binding 2. Four columns lie side by side, one in each lane of a uvec4.
// Their words of levels come first, packed from the low bits up, and then one scale for each BLOCK of the depth.

SETTING(BITS, 0)  // 0 if the weights are floats
SETTING(BLOCK, 1)
SETTING(DEPTH, 2)

layout(binding = 2) restrict readonly buffer Weights { uvec4 weights[]; };

int eighths() { return param(DEPTH) + 7 >> 3; }

// Eight levels along the depth, for each of four columns.
struct Eight { uvec4 low, high; vec4 scale; };

Eight eightAt(int column, int eighth) {
    int start = address2(Position(ivec4(0), ivec4(0, 0, column >> 2, 0))) >> 2, word = eighth * BITS >> 2;
    Eight eight = Eight(weights[start + word], uvec4(0), vec4(0));
    if (BITS > 4) eight.high = weights[start + word + 1];
    eight.scale = uintBitsToFloat(weights[start + (eighths() * BITS + 3 >> 2) + int(uint(8 * eighth) / uint(BLOCK))]);
    if (BITS == 6 && (eighth & 1) == 1) {  // every other run of 48 bits starts in the middle of a word
        eight.low = eight.low >> 16 | eight.high << 16;
        eight.high >>= 16;
    }
    return eight;
}

vec4 levels(Eight eight, int i) {
    int bit = i * BITS;
    uvec4 word = bit >= 32 ? eight.high >> (bit & 31) : eight.low >> (bit & 31);
    if (bit < 32 && bit + BITS > 32) word |= eight.high << (32 - bit & 31);
    return vec4(bitfieldExtract(ivec4(word), 0, BITS));
}
