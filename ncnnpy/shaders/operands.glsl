// The tensors of a dispatch. Binding 0 is the result, bindings 1 to 6 are operands, and 7 is the overflow flag.
//
// Each tensor is a strided view: an offset and eight strides, counted in elements. Its format says how
// the elements are stored, and whether four along the last axis can be moved as one aligned vector.
// Values are fp32 in registers. FP16 is defined for devices that can store 16-bit values.

#ifdef FP16
#extension GL_EXT_shader_16bit_storage : require
#define IF_FP16(code) code
#else
#define IF_FP16(code)
#endif

#ifdef PACKED
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define BUNDLED 2  // the values that one multiplication takes
#else
#define BUNDLED 1
#endif

#include "params.glsl"
#include "relay.glsl"

const int ABSENT = 0, FLOAT32 = 1, FLOAT16 = 2, BYTES = 3;  // format & 3
const int VECTORS = 4;  // aligned runs of four
const int RAGGED = 8;   // the length of the last axis is no multiple of four
const int SPARE = 16, SPARE_VECTOR = 32;  // padding follows the last axis, to the end of its vector, and of one more
const int GATE = 64;    // the kernel itself reads it, not the epilogue
const int FRESH = 128;  // no barrier stands between writing and reading it, so both go past the core's cache

// A binding as an array, and an element of that. The second declaration serves a FRESH tensor.
#define ARRAY(n, access, type, name) \
    layout(binding = n) restrict access buffer Cached_##name { type name[]; }; \
    layout(binding = n) restrict access coherent buffer Fresh_##name { type fresh_##name[]; };
#define GET(n, as, name, i) ((FORMAT##n & FRESH) != 0 ? as(fresh_##name[i]) : as(name[i]))
#define PUT(name, i, value) if ((FORMAT0 & FRESH) != 0) fresh_##name[i] = value; else name[i] = value

int dot4(ivec4 a, ivec4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

#define TENSOR(n, access) \
    SPECIALISED(FORMAT##n, 13 + 10 * n) SPECIALISED(OFFSET##n, 14 + 10 * n) \
    FOUR(farStrides##n, 15 + 10 * n) FOUR(nearStrides##n, 19 + 10 * n) \
    ARRAY(n, access, float, floats##n) \
    ARRAY(n, access, vec4, vectors##n) \
    ARRAY(n, access, uint, words##n) \
    IF_FP16(ARRAY(n, access, float16_t, halves##n)) \
    IF_FP16(ARRAY(n, access, f16vec4, halfVectors##n)) \
    int address##n(Position at) { return param(OFFSET##n) + dot4(at.far, farStrides##n()) + dot4(at.near, nearStrides##n()); }

// readN gives one element, and loadN four along the last axis, of which only the first `count` are meaningful.
// vectorN counts in aligned vectors.
#define OPERAND(n) \
    TENSOR(n, readonly) \
    float read##n(int i) { \
        IF_FP16(if ((FORMAT##n & 3) == FLOAT16) return GET(n, float, halves##n, i);) \
        if ((FORMAT##n & 3) == BYTES) return float(GET(n, uint, words##n, i >> 2) >> 8 * (i & 3) & 255u); \
        return GET(n, float, floats##n, i); \
    } \
    vec4 vector##n(int index) { \
        IF_FP16(if ((FORMAT##n & 3) == FLOAT16) return GET(n, vec4, halfVectors##n, index);) \
        return GET(n, vec4, vectors##n, index); \
    } \
    vec4 load##n(int i, int count) { \
        if ((FORMAT##n & VECTORS) != 0) return vector##n(int(uint(i) >> 2)); \
        ivec4 lanes = i + nearStrides##n().w * ((FORMAT##n & RAGGED) != 0 ? min(ivec4(0, 1, 2, 3), count - 1) : ivec4(0, 1, 2, 3)); \
        return vec4(read##n(lanes.x), read##n(lanes.y), read##n(lanes.z), read##n(lanes.w)); \
    }

TENSOR(0, writeonly)
OPERAND(1) OPERAND(2) OPERAND(3) OPERAND(4) OPERAND(5) OPERAND(6)

layout(binding = 7) writeonly buffer Flag { uint overflowed; };

// The largest magnitude stored as fp16, in bits: as integers they order as the values do, with NaN on top.
uint peak = 0u;

void write(int i, float value) {
#ifdef FP16
    if ((FORMAT0 & 3) == FLOAT16) {
        peak = max(peak, floatBitsToUint(value) << 1);
        PUT(halves0, i, float16_t(value));
        return;
    }
#endif
    PUT(floats0, i, value);
}

void writeVector(int i, vec4 value) {
#ifdef FP16
    if ((FORMAT0 & 3) == FLOAT16) {
        uvec4 bits = floatBitsToUint(value) << 1;
        peak = max(max(peak, bits.x), max(max(bits.y, bits.z), bits.w));
        PUT(halfVectors0, uint(i) >> 2, f16vec4(value));
        return;
    }
#endif
    PUT(vectors0, uint(i) >> 2, value);
}

// Stores four values along the last axis, or the `count` that are left of it.
void store(int i, vec4 value, int count) {
    bool whole = (FORMAT0 & RAGGED) == 0 || count >= 4;
    if ((FORMAT0 & 3) == BYTES) {
        uvec4 bytes = uvec4(value) & 255u;
        PUT(words0, i >> 2, bytes.x | bytes.y << 8 | bytes.z << 16 | bytes.w << 24);
    } else if ((FORMAT0 & SPARE) != 0) {
        // Filling the padding is quicker than leaving it: memory is written in whole sectors.
        writeVector(i, mix(vec4(0), value, lessThan(ivec4(0, 1, 2, 3), ivec4(count))));
        if ((FORMAT0 & SPARE_VECTOR) != 0 && count <= 4) writeVector(i + 4, vec4(0));
    } else if ((FORMAT0 & VECTORS) != 0 && whole) {
        writeVector(i, value);
    } else {
        [[unroll]] for (int lane = 0; lane < 4; lane++)
            if (whole || lane < count) write(i + lane * nearStrides0().w, value[lane]);
    }
}

// An fp16 value that overflowed on the way was never stored, but has left its mark on the sum.
void noticeOverflow(float sum) {
    if (floatBitsToUint(sum) << 1 >= 0xFF000000u) overflowed = 1u;
}

// Every kernel ends with this.
void reportOverflow() {
    if (peak > floatBitsToUint(65504.0) << 1) overflowed = 1u;
}
