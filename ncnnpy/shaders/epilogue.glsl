// What happens to a kernel's value on its way out: a fused element-wise expression, then the store.
//
// The expression is up to twelve instructions, each a specialisation constant of four bytes: an opcode and
// three registers. Register 0 is the kernel's value, 1 to 4 are the tensors at bindings 3 to 6, 5 to 12 are
// scalars, and the instructions' results follow. Once specialised, it is straight-line code.

#include "operands.glsl"
#include "functions.glsl"

FOUR(lowScalars, 83)
FOUR(highScalars, 87)
#define INSTRUCTION(i) SPECIALISED(CODE##i, 91 + i)
INSTRUCTION(0) INSTRUCTION(1) INSTRUCTION(2) INSTRUCTION(3) INSTRUCTION(4) INSTRUCTION(5)
INSTRUCTION(6) INSTRUCTION(7) INSTRUCTION(8) INSTRUCTION(9) INSTRUCTION(10) INSTRUCTION(11)

// The expression's tensors at one position. A kernel may fetch them early, to hide the wait for memory.
struct Extras { vec4 a, b, c, d; };

Extras fetch(Position at, int count) {
    Extras extras = Extras(vec4(0), vec4(0), vec4(0), vec4(0));
    if (FORMAT3 != ABSENT) extras.a = load3(address3(at), count);
    if (FORMAT4 != ABSENT) extras.b = load4(address4(at), count);
    if (FORMAT5 != ABSENT) extras.c = load5(address5(at), count);
    if (FORMAT6 != ABSENT && (FORMAT6 & GATE) == 0) extras.d = load6(address6(at), count);
    return extras;
}

vec4 evaluate(vec4 value, Extras extras) {
    vec4 low = intBitsToFloat(lowScalars()), high = intBitsToFloat(highScalars());
    vec4 r[25];
    r[0] = value; r[1] = extras.a; r[2] = extras.b; r[3] = extras.c; r[4] = extras.d;
    r[5] = low.xxxx; r[6] = low.yyyy; r[7] = low.zzzz; r[8] = low.wwww;
    r[9] = high.xxxx; r[10] = high.yyyy; r[11] = high.zzzz; r[12] = high.wwww;
#define EXECUTE(i) \
    if (CODE##i != 0) r[13 + i] = value = apply(CODE##i & 255, r[CODE##i >> 8 & 255], r[CODE##i >> 16 & 255], r[CODE##i >> 24]);
    EXECUTE(0) EXECUTE(1) EXECUTE(2) EXECUTE(3) EXECUTE(4) EXECUTE(5)
    EXECUTE(6) EXECUTE(7) EXECUTE(8) EXECUTE(9) EXECUTE(10) EXECUTE(11)
    return value;
}

void finish(Position at, vec4 value, Extras extras, int count) { store(address0(at), evaluate(value, extras), count); }
void finish(Position at, vec4 value, int count) { finish(at, value, fetch(at, count), count); }
