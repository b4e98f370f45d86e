// A dispatch's numbers: sizes, offsets, strides and scalars.
//
// Each has a specialisation constant that says where it is. The planner bakes in the ones that are
// structure (a stride of 0 or 1, an axis of length 1), so the driver removes their arithmetic, and
// passes the rest at run time, so a new picture size compiles nothing. gpu/run/encoding.py is the other side.

#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;

layout(push_constant) uniform Pushed { int pushed[32]; };
layout(binding = 8) uniform Spilled { ivec4 spilled[16]; };  // the rare numbers past 32

const int ZERO = -1, ONE = -2;  // where a baked 0 or 1 is

int param(int where) {
    if (where < 0) return -1 - where;
    return where < 32 ? pushed[where & 31] : spilled[(where - 32 >> 2) & 15][where & 3];
}

#define SPECIALISED(name, id) layout(constant_id = id) const int name = 1;
#define FOUR(name, id) \
    SPECIALISED(name##_0, id) SPECIALISED(name##_1, id + 1) SPECIALISED(name##_2, id + 2) SPECIALISED(name##_3, id + 3) \
    ivec4 name() { return ivec4(param(name##_0), param(name##_1), param(name##_2), param(name##_3)); }

// A kernel's own constants, numbered from 0.
#define SETTING(name, index) SPECIALISED(name, 118 + index)

// Where this dispatch starts in the grid of workgroups, if the grid is too large for one.
FOUR(firstGroup, 1)
ivec3 groupId() { return ivec3(gl_WorkGroupID) + firstGroup().xyz; }
int threadId() { return groupId().x * int(gl_WorkGroupSize.x) + int(gl_LocalInvocationID.x); }

// A position among eight axes, outermost first. Kernels work on four values at a time along near.w.
struct Position { ivec4 far; ivec4 near; };

FOUR(farExtent, 5)
FOUR(nearExtent, 9)

int ceilDiv(int a, int b) { return int(uint(a + b - 1) / uint(b)); }

// Takes the digit of base `extent` off the end of `index`.
int peel(inout int index, int extent) {
    int rest = int(uint(index) / uint(extent));
    int digit = index - rest * extent;
    index = rest;
    return digit;
}

ivec4 peel(inout int index, ivec4 extent) {
    ivec4 digits;
    digits.w = peel(index, extent.w);
    digits.z = peel(index, extent.z);
    digits.y = peel(index, extent.y);
    digits.x = peel(index, extent.x);
    return digits;
}

// GPUs have no division of integers, and take some twenty instructions over one. So the work items along each near axis
// may come with a reciprocal to multiply by. A baked 0 says that there is none, and a baked 1 that the axis is outermost.
SPECIALISED(RECIPROCAL_X, 111) SPECIALISED(RECIPROCAL_Y, 112) SPECIALISED(RECIPROCAL_Z, 113) SPECIALISED(RECIPROCAL_W, 114)

int peel(inout int index, int items, int reciprocal) {
    if (reciprocal == ZERO) return peel(index, items);
    int whole = index;
    if (reciprocal == ONE) {
        index = whole >= items ? 1 : 0;
        return whole;
    }
    uint high, low;
    umulExtended(2u * uint(whole), uint(param(reciprocal)), high, low);
    index = int(high >> findMSB(items - 1) + 1);
    return whole - index * items;
}

// The position of work item `index`, when each item takes `width` values along near.w. False past the last.
bool locate(int index, int width, out Position at) {
    at.near.w = width * peel(index, ceilDiv(nearExtent().w, width), RECIPROCAL_W);
    at.near.z = peel(index, nearExtent().z, RECIPROCAL_Z);
    at.near.y = peel(index, nearExtent().y, RECIPROCAL_Y);
    at.near.x = peel(index, nearExtent().x, RECIPROCAL_X);
    at.far = peel(index, farExtent());
    return index == 0;
}
