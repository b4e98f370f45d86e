#version 450
// A run of steps of an RNN, GRU or LSTM in one direction; graph/recurrent.py has the formulas.
//
// A workgroup takes one sample and keeps its state in shared memory; a thread takes all the gates of a unit.
// Binding 1 is the inputs' share of the gates (n, step, gate and unit), 2 the weights (output, gate and unit),
// 3 the state (n, value), and 4 a GRU's bias (unit) or an LSTM's projection (unit, output).
// The result is (n, value): the outputs of each step, then the last state.

#include "operands.glsl"
#include "functions.glsl"

SETTING(CELL, 0)
SETTING(QUANTIZED, 1)
SETTING(UNITS, 2)
SETTING(OUTPUTS, 3)
SETTING(STEPS, 4)

const int RNN = 0, GRU = 1, LSTM = 2;
const int GATES = CELL == RNN ? 1 : CELL + 2;
const int THREADS = int(gl_WorkGroupSize.x);
const int STATE = OUTPUTS + (CELL == LSTM ? UNITS : 0);

shared float state[STATE];  // h, then c
shared float fresh[UNITS];

Position at(int a, int b, int c) { return Position(ivec4(0), ivec4(0, a, b, c)); }

// What h is multiplied by before it is rounded to int8.
float quantizingScale() {
    float largest = 0.0;
    for (int i = 0; i < OUTPUTS; i++) largest = max(largest, abs(state[i]));
    return largest == 0.0 ? 1.0 : divide(vec4(127), vec4(largest)).x;
}

float advance(int n, int step, int unit, float scale) {
    vec4 a = vec4(0), b = vec4(0);
    for (int i = 0; i < OUTPUTS; i++) {
        float h = QUANTIZED != 0 ? quantize(vec4(state[i] * scale)).x / scale : state[i];
        [[unroll]] for (int g = 0; g < GATES; g++) b[g] += h * read2(address2(at(0, i, g * UNITS + unit)));
    }
    [[unroll]] for (int g = 0; g < GATES; g++) a[g] = read1(address1(at(n, step, g * UNITS + unit)));
    vec4 open = sigmoid(a + b), bent = safeTanh(a + b);
    if (CELL == RNN) return bent.x;
    if (CELL == GRU) {
        float candidate = safeTanh(vec4(a.z + open.x * (b.z + read4(address4(at(0, 0, unit)))))).x;
        return mix(candidate, state[unit], open.y);
    }
    float c = state[STATE - UNITS + unit] = open.y * state[STATE - UNITS + unit] + open.x * bent.w;
    return open.z * safeTanh(vec4(c)).x;
}

float project(int index) {
    if (CELL != LSTM || FORMAT4 == ABSENT) return fresh[index];
    float sum = 0.0;
    for (int unit = 0; unit < UNITS; unit++) sum += fresh[unit] * read4(address4(at(0, unit, index)));
    return sum;
}

void work() {
    int n = groupId().x, self = int(gl_LocalInvocationID.x);
    for (int i = self; i < STATE; i += THREADS) state[i] = read3(address3(at(0, n, i)));
    barrier();
    for (int step = 0; step < param(STEPS); step++) {
        float scale = QUANTIZED != 0 ? quantizingScale() : 1.0;
        for (int unit = self; unit < UNITS; unit += THREADS) fresh[unit] = advance(n, step, unit, scale);
        barrier();
        for (int i = self; i < OUTPUTS; i += THREADS) write(address0(at(0, n, step * OUTPUTS + i)), state[i] = project(i));
        barrier();
    }
    for (int i = self; i < STATE; i += THREADS) write(address0(at(0, n, param(STEPS) * OUTPUTS + i)), state[i]);
}
