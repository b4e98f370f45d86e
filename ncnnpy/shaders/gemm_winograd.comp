#version 450
// The portable 3x3 convolution by Winograd's method. A patch of 2x2 pixels takes 16 products where the direct sum has
// 36, and one of 4x4 takes 36 for 144. With d the patch's window and g the filter, the patch is A' (G g G' * B' d B) A.
//
// So it is a matrix product for each place in the window, and the workers that share a tile take one each. A row is a
// patch. The weights arrive as G g G' (winograd.py); B is applied on the way into shared memory and A on the way out,
// so nothing in between is ever stored.

#include "gemm.glsl"

SETTING(VECTORS_DEEP, 22)  // the vectors of four channels in a step

const int ACROSS = PATCH_W + 2, DOWN = PATCH_H + 2;
const int ROWS = TILE_M * WORKERS_M, WORDS = 4 * VECTORS_DEEP / BUNDLED;
const int PITCH = ROWS * WORDS / 4 + 1;  // of one place in shared memory. The odd pitch spreads places over the banks.
const int BORROWED = WORKERS_K * PITCH;
#include "gemm_plain.glsl"

// Along an axis of two pixels the filter is sampled at 0, +-1 and infinity; along one of four, at 0, +-NEAR, +-FAR and
// infinity. These two lose less to rounding than the usual 1 and 2.
const float NEAR = 0.70710678, FAR = 1.41421356;

// Each of the first ROWS * WORDS threads brings in the window of one word of one patch.
Row loaded;
Word window[DOWN * ACROSS], scale;
Bundle weights[4][TILE_N];
int columns[TILE_N];  // where this thread's weights start, in bundles

bool loads() { return ROWS * WORDS == OWNERS * WORKERS_K || gl_LocalInvocationID.x < ROWS * WORDS; }

// Past the last channel it repeats the last, and the weights are zeros.
void loadStep(int first) {
    int channel = min(first + BUNDLED * int(gl_LocalInvocationID.x % uint(WORDS)), BUNDLED * lastBundle()), left = param(CHANNELS) - channel;
    [[unroll]] for (int i = 0; i < DOWN * ACROSS; i++) window[i] = word1(nearestAddress(loaded, ivec2(i % ACROSS, i / ACROSS)) + channel * nearStrides1().w, left);
    if (GATED) scale = word6(loaded.gate + channel * nearStrides6().w, left);
}

// B' on one line of the window, in place.
#define D(i) window[first + (i) * apart]
void transformLine(int first, int apart, int length) {
    Word d0 = D(0), d1 = D(1), d2 = D(2), d3 = D(3);
    if (length == 4) {
        D(0) = d0 - d2; D(1) = d1 + d2; D(2) = d2 - d1; D(3) = d3 - d1;
        return;
    }
    Word d4 = D(4), d5 = D(5);
    Word nearEven = d4 - Word(2) * d2, nearOdd = d3 - Word(2) * d1, farEven = d4 - Word(0.5) * d2, farOdd = d3 - Word(0.5) * d1;
    D(0) = d0 - Word(2.5) * d2 + d4;
    D(1) = nearEven + Word(NEAR) * nearOdd; D(2) = nearEven - Word(NEAR) * nearOdd;
    D(3) = farEven + Word(FAR) * farOdd; D(4) = farEven - Word(FAR) * farOdd;
    D(5) = d1 - Word(2.5) * d3 + d5;
}

void stageStep() {
    uint self = gl_LocalInvocationID.x;
    [[unroll]] for (int i = 0; i < DOWN * ACROSS; i++)
        window[i] = asWord(wordBits(GATED ? window[i] * scale : window[i]) & maskOf(inside(loaded.corner, ivec2(i % ACROSS, i / ACROSS))));
    [[unroll]] for (int y = 0; y < DOWN; y++) transformLine(y * ACROSS, 1, ACROSS);
    [[unroll]] for (int x = 0; x < ACROSS; x++) transformLine(x, ACROSS, DOWN);
    [[unroll]] for (int i = 0; i < DOWN * ACROSS; i++) scratch[i * PITCH + self / 4u][self % 4u] = wordBits(window[i]);
}

// No other worker needs this one's weights, so they go straight to registers, each asked for as its last is spent.
void loadBundle(int first, int word) {
    if (word >= WORDS) return;
    int line = (bundleOf(first) + word) * (nearStrides2().z >> 1 + BUNDLED);
    [[unroll]] for (int j = 0; j < TILE_N; j++) weights[word % 4][j] = wholeBundle(columns[j] + line);
}

void multiplyVector(int first, int v) {
    Factors values[TILE_M];
    [[unroll]] for (int i = 0; i < TILE_M; i++)
        values[i] = asFactors(scratch[part * PITCH + (i * WORKERS_M + owner / WORKERS_N) * (WORDS / 4) + v / BUNDLED], v % BUNDLED);
    [[unroll]] for (int k = 0; k < 4 / BUNDLED; k++) {
        int word = 4 / BUNDLED * v + k;
        [[unroll]] for (int i = 0; i < CELLS; i++) addProduct(i, values[i / TILE_N], k, weights[word % 4][i % TILE_N]);
        loadBundle(first, word + 4);
    }
}

// A' on a line of places, for one pixel: each place times its point to the power of the pixel's number. The point 0
// counts only for the first pixel and infinity only for the last, so `edge` is whichever of those two places is nearer.
vec4 transformedBack(int pixel, int pixels, vec4 edge, vec4 near[2], vec4 far[2]) {
    float sign = (pixel & 1) == 0 ? 1.0 : -1.0;
    if (pixels == 2) return edge + (near[0] + sign * near[1]);
    float rise = ((pixel & 1) != 0 ? FAR : 1.0) * (pixel > 1 ? 2.0 : 1.0), fall = ((pixel & 1) != 0 ? NEAR : 1.0) * (pixel > 1 ? 0.5 : 1.0);
    vec4 total = fall * (near[0] + sign * near[1]) + rise * (far[0] + sign * far[1]);
    return pick(bvec4(pixel == 0 || pixel == 3), total + edge, total);
}

// The sums go through shared memory, and each of the first workers makes one line of one cell's patch.
void finishRound(int round) {
    int cell = min(int(uint(part) / uint(PATCH_H)), ROUND_CELLS - 1), y = int(uint(part) % uint(PATCH_H));
    int row = rowOf(round * ROUND_CELLS + cell), column = columnOf(round * ROUND_CELLS + cell);
    Extras fetched[PATCH_W];
    [[unroll]] for (int x = 0; x < PATCH_W; x++) fetched[x] = fetchCell(cellOf(row, column, ivec2(x, y)));
    shareRound(round);
    if (part >= ROUND_CELLS * PATCH_H) return;
    vec4 line[6];
#define PLACE(down) partial(min(down, DOWN - 1) * ACROSS + x, cell)
    [[unroll]] for (int x = 0; x < ACROSS; x++)
        line[x] = transformedBack(y, PATCH_H, PLACE(y == 0 ? 0 : 5), vec4[](PLACE(1), PLACE(2)), vec4[](PLACE(3), PLACE(4)));
    [[unroll]] for (int x = 0; x < PATCH_W; x++) {
        vec4 total = transformedBack(x, PATCH_W, line[x == 0 ? 0 : ACROSS - 1], vec4[](line[1], line[2]), vec4[](line[3], line[ACROSS - 2]));
        finishCell(cellOf(row, column, ivec2(x, y)), total, fetched[x]);
    }
}

void work() {
    begin();
    loaded = rowAt(groupRow() + int(gl_LocalInvocationID.x / uint(WORDS)));
    [[unroll]] for (int j = 0; j < TILE_N; j++) columns[j] = weightsAddress(part, 0, columnOf(j)) >> 1 + BUNDLED;
    if (loads()) loadStep(0);

    [[dont_unroll]] for (int first = 0; first < param(CHANNELS); first += 4 * VECTORS_DEEP) {
        [[unroll]] for (int word = 0; word < 4; word++) loadBundle(first, word);
        barrier();
        if (loads()) stageStep();
        barrier();
        if (loads() && first + 4 * VECTORS_DEEP < param(CHANNELS)) loadStep(first + 4 * VECTORS_DEEP);
        beginStep();
        [[unroll]] for (int v = 0; v < VECTORS_DEEP; v++) multiplyVector(first, v);
        endStep();
    }
    endSums();
    UP_TO_FOUR(CELLS / ROUND_CELLS, finishRound)
    reportOverflow();
}
