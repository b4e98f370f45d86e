// What the two portable kernels share: a thread makes TILE_M rows of TILE_N vectors of four columns, in fp32,
// interleaved with those of its neighbours. The weights are near = (-, tap, input channel, column).

#include "gemm.glsl"

const int CELLS = TILE_M * TILE_N, OWNERS = WORKERS_M * WORKERS_N;
#include "gemm_tile.glsl"

int owner, part;

// The sums while they grow. They are not `sums` itself, because a compiler that leaves a loop of the epilogue rolled
// keeps the array that it indexes in memory, which makes the main loop ten times slower.
vec4 running[CELLS];

int groupRow() { return groupId().y * TILE_M * WORKERS_M; }
int groupColumn() { return groupId().x * TILE_N * WORKERS_N * 4; }

ivec2 cellAt(int index) {
    return ivec2(groupRow() + index / TILE_N * WORKERS_M + owner / WORKERS_N,
                 groupColumn() + 4 * (index % TILE_N * WORKERS_N + owner % WORKERS_N));
}

void begin() {
    owner = int(gl_LocalInvocationID.x % uint(OWNERS));
    part = WORKERS_K > 1 ? int(gl_LocalInvocationID.x / uint(OWNERS)) : 0;
    fetchEarly(part);
    [[unroll]] for (int i = 0; i < CELLS; i++) running[i] = vec4(0);
}

void endSums() {
    [[unroll]] for (int i = 0; i < CELLS; i++) sums[i] = running[i];
}

// Four channels of a row's tap, from `channel` on, which exists.
vec4 loadPicture(Row row, ivec2 offset, int channel) {
    int left = param(CHANNELS) - channel;
    vec4 values = load1(row.address + addressOffset(offset) + channel * nearStrides1().w, left);
    if (GATED) values *= load6(row.gate + channel * nearStrides6().w, left);
    // What lies past the last channel may be NaN, which a weight of 0 would not cancel.
    return (FORMAT1 & RAGGED) != 0 ? pick(lessThan(ivec4(0, 1, 2, 3), ivec4(left)), values, vec4(0)) : values;
}

// Past the last column it repeats the last, whose sums are never stored.
vec4 loadWeights(int tap, int channel, int column) {
    column = min(column, nearExtent().w - 1 & ~3);
    return load2(address2(Position(product(), ivec4(0, tap, channel, column))), nearExtent().w - column);
}
