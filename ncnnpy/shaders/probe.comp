#version 450
// Finds out which elements of a cooperative matrix each lane holds, which Vulkan leaves to the driver.
//
// One subgroup loads a matrix whose elements are their own row-major indices as each of the three kinds.
// Binding 0 gets (kind, lane, element) floats, with the count of elements as a ninth element.

#include "matrices.glsl"
#include "params.glsl"

layout(binding = 0) writeonly buffer Result { float found[]; };

shared float16_t halves[SIDE * SIDE];
shared float floats[SIDE * SIDE];

#define REPORT(kind, Matrix, source) { \
        Matrix matrix; \
        coopMatLoad(matrix, source, 0, SIDE, gl_CooperativeMatrixLayoutRowMajor); \
        int first = (kind * LANES + int(gl_SubgroupInvocationID)) * 9; \
        for (int i = 0; i < min(matrix.length(), 8); i++) found[first + i] = float(matrix[i]); \
        found[first + 8] = float(matrix.length()); \
    }

void main() {
    for (int i = int(gl_LocalInvocationID.x); i < SIDE * SIDE; i += LANES) {
        halves[i] = float16_t(i);
        floats[i] = float(i);
    }
    barrier();
    REPORT(0, Left, halves)
    REPORT(1, Right, halves)
    REPORT(2, Sums, floats)
}
