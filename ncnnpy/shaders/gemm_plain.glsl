// What the portable kernels share: a thread makes TILE_M rows of TILE_N vectors of four columns,
// interleaved with those of its neighbours. The weights are near = (-, tap, bundle, column): see gemm_factors.glsl.
// The kernel first includes gemm.glsl and defines BORROWED.

const int CELLS = TILE_M * TILE_N, OWNERS = WORKERS_M * WORKERS_N;
#include "gemm_tile.glsl"
#include "gemm_factors.glsl"

int groupRow() { return groupId().y * TILE_M * WORKERS_M; }
int groupColumn() { return groupId().x * TILE_N * WORKERS_N * 4; }

int rowOf(int index) { return groupRow() + int(uint(index) / uint(TILE_N)) * WORKERS_M + int(uint(owner) / uint(WORKERS_N)); }
int columnOf(int index) { return groupColumn() + 4 * int(uint(index) % uint(TILE_N) * WORKERS_N + uint(owner) % uint(WORKERS_N)); }
Cell cellAt(int index) { return cellOf(rowOf(index), columnOf(index)); }

void begin() {
    owner = int(gl_LocalInvocationID.x % uint(OWNERS));
    part = WORKERS_K > 1 ? int(gl_LocalInvocationID.x / uint(OWNERS)) : 0;
    if (EARLY) fetchBatch(0);
    [[unroll]] for (int i = 0; i < CELLS; i++) running[i] = vec4(0);
}

void endSums() {
    [[unroll]] for (int i = 0; i < CELLS; i++) sums[i] = running[i];
#ifdef PACKED
    vec4 total = vec4(0);  // finite sums of fp16 values are far too small to add up to infinity
    [[unroll]] for (int i = 0; i < CELLS; i++) total += running[i];
    noticeOverflow(total.x + total.y + total.z + total.w);
#endif
}

// Four channels of a row's tap, from `channel` on, which exists. A `depth` under 4 is the number of all channels.
Factors loadPicture(Row row, ivec2 offset, int channel, int depth) {
    int left = depth < 4 ? depth : param(CHANNELS) - channel;
    Factors values = factors1(row.address + addressOffset(offset) + channel * nearStrides1().w, left);
    if (GATED) values *= factors6(row.gate + channel * nearStrides6().w, left);
    // What lies past the last channel may be NaN, which a weight of 0 would not cancel.
    return (FORMAT1 & RAGGED) != 0 ? mix(Factors(0), values, lessThan(ivec4(0, 1, 2, 3), ivec4(left))) : values;
}

int lastBundle() { return bundleOf(param(CHANNELS) - 1); }

// Past the last column it repeats the last, whose sums are never stored.
int weightsAddress(int tap, int bundle, int column) { return address2(Position(product(), ivec4(0, tap, bundle, BUNDLED * realColumn(column)))); }
Bundle loadWeights(int tap, int bundle, int column) { return bundleAt(weightsAddress(tap, bundle, column), nearExtent().w - realColumn(column)); }
