// Cooperative matrices: fp16 factors and fp32 sums, square, with eight elements in each lane of a subgroup.

#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require

layout(constant_id = 103) const int SIDE = 16;

#define Left coopmat<float16_t, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUseAccumulator>

// How a Left or Sums matrix lies in a subgroup, as gpu/ir/fragments.py found out. ROW_LANES neighbouring lanes share
// some rows, and each has HELD columns of them. A nibble for each element says which of its lane's rows and columns it is.
layout(constant_id = 104) const int ROW_LANES = 4;
layout(constant_id = 105) const int ELEMENT_ROWS = 0;
layout(constant_id = 106) const int ELEMENT_COLUMNS = 0;
// The same for a Right matrix, if it lies as a Left one turned over, and for each column, its lane and place in Sums.
layout(constant_id = 107) const int RIGHT_COLUMNS = 0;
layout(constant_id = 108) const int RIGHT_DEPTHS = 0;
layout(constant_id = 109) const int LOW_SLOTS = 0;
layout(constant_id = 110) const int HIGH_SLOTS = 0;

const int LANES = SIDE * SIDE / 8;
const int HELD = SIDE / ROW_LANES;
const int LANE_ROWS = 8 / HELD;

int rowOf(int element) { return ELEMENT_ROWS >> 4 * element & 15; }
int columnOf(int element) { return ELEMENT_COLUMNS >> 4 * element & 15; }
int rightColumnOf(int element) { return RIGHT_COLUMNS >> 4 * element & 15; }
int rightDepthOf(int element) { return RIGHT_DEPTHS >> 4 * element & 15; }
int slotOf(int column) { return (column < 8 ? LOW_SLOTS : HIGH_SLOTS) >> 4 * (column & 7) & 15; }

// Element `index` of eight packed fp16 values.
float16_t halfOf(uvec4 bits, int index) { return unpackFloat2x16(bits[index >> 1])[index & 1]; }
