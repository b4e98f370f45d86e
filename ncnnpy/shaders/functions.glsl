// The element-wise functions of graph/expr.py. opcodes.glsl is generated from there.

#include "opcodes.glsl"

vec4 pick(bvec4 condition, vec4 then, vec4 otherwise) { return mix(otherwise, then, condition); }

// Some drivers work tanh out from exp, and give NaN for a large argument.
vec4 safeTanh(vec4 x) { return tanh(clamp(x, -10.0, 10.0)); }

vec4 sigmoid(vec4 x) { return 1.0 / (1.0 + exp(min(-x, 80.0))); }

// Near 0 the plain forms of these two cancel, and their series take over.
vec4 expMinusOne(vec4 x) { return pick(lessThan(abs(x), vec4(0.03)), x + x * x * (0.5 + x / 6.0), exp(x) - 1.0); }
vec4 logOnePlus(vec4 x) { return pick(lessThan(abs(x), vec4(0.02)), x - x * x * (0.5 - x / 3.0), log(1.0 + x)); }

// Abramowitz and Stegun's formula 7.1.26.
vec4 erf(vec4 x) {
    vec4 t = 1.0 / (1.0 + 0.3275911 * abs(x));
    vec4 series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    return sign(x) * (1.0 - series * exp(-x * x));
}

// GLSL leaves pow undefined for a base that is not positive.
vec4 power(vec4 x, vec4 y) {
    vec4 parity = y - 2.0 * floor(0.5 * y);
    vec4 ofNegative = pick(equal(parity, floor(parity)), 1.0 - 2.0 * parity, vec4(uintBitsToFloat(0x7FC00000u)));
    vec4 value = exp2(y * log2(abs(x))) * pick(lessThan(x, vec4(0)), ofNegative, vec4(1));
    return pick(equal(y, vec4(0)), vec4(1), value);
}

vec4 angle(vec4 y, vec4 x) { return pick(equal(abs(x) + abs(y), vec4(0)), vec4(0), atan(y, x)); }

// A GPU's division may be off by a few ulp, which would move a whole quotient below its floor. One Newton step mends it.
vec4 divide(vec4 a, vec4 b) {
    vec4 rough = a / b;
    precise vec4 residue = fma(-rough, b, a);
    vec4 refined = rough + residue / b;
    return pick(lessThan(floatBitsToUint(refined) << 1, uvec4(0xFF000000u)), refined, rough);
}

vec4 modulo(vec4 a, vec4 b) {
    vec4 size = abs(b);
    precise vec4 rest = fma(-trunc(divide(abs(a), size)), size, abs(a));
    // The quotient may be one off either way when it is nearly whole.
    return sign(a) * pick(lessThan(rest, vec4(0)), rest + size, pick(lessThan(rest, size), rest, rest - size));
}

// sin and cos are only accurate within one turn of 0.
vec4 withinOneTurn(vec4 x) {
    vec4 turns = roundEven(x * 0.15915494);
    precise vec4 rest = x - turns * 6.28125 - turns * 0.0019353072;
    return rest;
}

vec4 quantize(vec4 x) {
    x = clamp(x, -127.0, 127.0);
    return trunc(x) + pick(greaterThanEqual(abs(x - trunc(x)), vec4(0.5)), sign(x), vec4(0));
}

// Rounds away the last `dropped` bits of the mantissa, ties to even.
vec4 shorten(vec4 x, int dropped) {
    uvec4 bits = floatBitsToUint(x);
    return uintBitsToFloat(bits + (1u << dropped - 1) - 1u + (bits >> dropped & 1u) >> dropped << dropped);
}

// By hand, because drivers may round a conversion either way.
vec4 toHalf(vec4 x) {
    vec4 rounded = pick(lessThan(abs(x), vec4(exp2(-14.0))), roundEven(x * exp2(24.0)) * exp2(-24.0), shorten(x, 13));
    return pick(greaterThan(abs(rounded), vec4(65504)), sign(x) * uintBitsToFloat(0x7F800000u), rounded);
}

// `fn` is a specialisation constant, so one case is all that the driver compiles.
vec4 apply(int fn, vec4 a, vec4 b, vec4 c) {
    switch (fn) {
        case ADD: return a + b;
        case SUB: return a - b;
        case MUL: return a * b;
        case DIV: return divide(a, b);
        case MAX: return max(a, b);
        case MIN: return min(a, b);
        case POW: return power(a, b);
        case ATAN2: return angle(a, b);
        case FMOD: return modulo(a, b);
        case LESS: return vec4(lessThan(a, b));
        case EQUAL: return vec4(equal(a, b));
        case SELECT: return pick(notEqual(a, vec4(0)), b, c);
        case MUL_ADD: return a * b + c;
        case CLAMP: return min(max(a, b), c);
        case ABS: return abs(a);
        case SIGN: return sign(a);
        case FLOOR: return floor(a);
        case CEIL: return ceil(a);
        case TRUNC: return trunc(a);
        case ROUND: return roundEven(a);
        case QUANTIZE: return quantize(a);
        case TO_FP16: return toHalf(a);
        case TO_BF16: return shorten(a, 16);
        case SQRT: return sqrt(a);
        case RSQRT: return inversesqrt(a);
        case EXP: return exp(a);
        case EXPM1: return expMinusOne(a);
        case LOG: return log(a);
        case LOG1P: return logOnePlus(a);
        case SIN: return sin(withinOneTurn(a));
        case COS: return cos(withinOneTurn(a));
        case TAN: return tan(withinOneTurn(a));
        case ASIN: return asin(a);
        case ACOS: return acos(a);
        case ATAN: return atan(a);
        case TANH: return safeTanh(a);
        case ERF: return erf(a);
        case RELU: return max(a, 0.0);
        case LEAKY_RELU: return pick(lessThan(a, vec4(0)), a * b, a);
        case SIGMOID: return sigmoid(a);
        case HARD_SIGMOID: return clamp(a * b + c, 0.0, 1.0);
        case SWISH: return a * sigmoid(a);
        case SOFTPLUS: return max(a, 0.0) + logOnePlus(exp(-abs(a)));
        case GELU: return 0.5 * a * (1.0 + erf(a * 0.70710678));
        case GELU_TANH: return a * sigmoid(1.59576912 * (a + 0.044715 * a * a * a));
    }
    return a;
}
