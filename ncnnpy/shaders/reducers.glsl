// The ways in which many values become one: Reducer in graph/ops.py.

const int SUM = 0, MEAN = 1, LARGEST = 2, SMALLEST = 3, PRODUCT = 4, SUM_OF_SQUARES = 5;
const float FLOAT_MAX = 3.402823466e38;

vec4 neutral(int reducer) {
    return vec4(reducer == LARGEST ? -FLOAT_MAX : reducer == SMALLEST ? FLOAT_MAX : reducer == PRODUCT ? 1.0 : 0.0);
}

vec4 combine(int reducer, vec4 a, vec4 b) {
    return reducer == LARGEST ? max(a, b) : reducer == SMALLEST ? min(a, b) : reducer == PRODUCT ? a * b : a + b;
}
