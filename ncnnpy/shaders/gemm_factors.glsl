// How the portable kernels multiply: in fp32, or with PACKED in fp16, of which most GPUs do two at a time.
//
// A long sum in fp16 would drown its small terms. So a packed kernel sums one step of at most 32 terms in `recent`,
// and then carries that into fp32. The kernel first defines CELLS.
//
// Factors are four values, and a Word is 32 bits of them: BUNDLED channels. A Bundle is a word of each of four columns.

// The sums while they grow. They are not `sums` itself, because a compiler that leaves a loop of the epilogue rolled
// keeps the array that it indexes in memory, which makes the main loop ten times slower.
vec4 running[CELLS];

#ifdef PACKED

#define Word f16vec2
#define Factors f16vec4
#define Bundle uvec4
#define bundleOf(channel) ((channel) >> 1)

// A place in shared memory. Pairs of lines are interleaved, so that Factors too are read 16 bytes at a time.
#define stagedAt(line, place, pitch) ((((line) >> 1) * (pitch) + (place)) * 2 + ((line) & 1))

#define FACTORS(n) \
    Factors factors##n(int i, int count) { \
        if ((FORMAT##n & (3 | VECTORS)) == (FLOAT16 | VECTORS)) return GET(n, Factors, halfVectors##n, uint(i) >> 2); \
        return Factors(load##n(i, count)); \
    }
FACTORS(1) FACTORS(6)

layout(binding = 2) restrict readonly buffer Bundles { Bundle bundles[]; };
Bundle wholeBundle(int index) { return bundles[index]; }
Bundle bundleAt(int i, int count) { return bundles[uint(i) >> 3]; }

// The second channel of a word may not exist, and what lies in its place may be NaN.
#define WORD(n) \
    Word word##n(int i, int count) { \
        bool aligned = (FORMAT##n & (3 | VECTORS)) == (FLOAT16 | VECTORS), single = (FORMAT##n & RAGGED) != 0 && count == 1; \
        Word pair = aligned ? unpackFloat2x16(GET(n, uint, words##n, uint(i) >> 1)) : Word(read##n(i), read##n(single ? i : i + nearStrides##n().w)); \
        return Word(pair.x, single ? 0.0hf : pair.y); \
    }
WORD(1) WORD(6)

#define wordBits packFloat2x16
#define asWord unpackFloat2x16
#define bundleBits(bundle) (bundle)
#define asBundle(bits) (bits)

Factors recent[CELLS];

void beginStep() {
    [[unroll]] for (int i = 0; i < CELLS; i++) recent[i] = Factors(0);
}

Factors opened(uvec2 bits) { return Factors(unpackFloat2x16(bits.x), unpackFloat2x16(bits.y)); }

Factors asFactors(uvec4 bits, int which) { return opened(which == 0 ? bits.xy : bits.zw); }

// Four channels of a row have 4 / BUNDLED bundles of weights, and this is the k-th.
void addProduct(int cell, Factors values, int k, Bundle weights) {
    recent[cell] = fma(Factors(values[2 * k]), opened(weights.xy), recent[cell]);
    recent[cell] = fma(Factors(values[2 * k + 1]), opened(weights.zw), recent[cell]);
}

void endStep() {
    [[unroll]] for (int i = 0; i < CELLS; i++) running[i] += vec4(recent[i]);
}

#else

#define Word float
#define Factors vec4
#define Bundle vec4
#define bundleOf(channel) (channel)

#define stagedAt(line, place, pitch) ((line) * (pitch) + (place))
#define factors1 load1
#define factors6 load6
#define wholeBundle vector2
#define bundleAt load2
#define word1(i, count) read1(i)
#define word6(i, count) read6(i)
#define wordBits floatBitsToUint
#define asWord uintBitsToFloat
#define bundleBits floatBitsToUint
#define asBundle uintBitsToFloat
#define asFactors(bits, which) uintBitsToFloat(bits)

void beginStep() {}
void addProduct(int cell, Factors values, int k, Bundle weights) { running[cell] += values[k] * weights; }
void endStep() {}

#endif
