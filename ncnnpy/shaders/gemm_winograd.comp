#version 450
// The portable 3x3 convolution by Winograd's F(2x2, 3x3): 16 products for a patch of 2x2 pixels, where the direct
// sum has 36. With d the patch's 4x4 window and g the filter, the patch is A' (G g G' * B' d B) A.
//
// So it is sixteen matrix products, one for each place in the 4x4, and the sixteen workers that share a tile take one
// each. A row is a patch, and the window moves two pixels at a time. The weights arrive as G g G' (winograd.py);
// B is applied on the way into shared memory and A on the way out, so nothing in between is ever stored.

#include "gemm_plain.glsl"

SETTING(VECTORS_DEEP, 18)  // the vectors of four channels in a step
SETTING(OUTPUT_W, 19) SETTING(OUTPUT_H, 20)

const int THREADS = OWNERS * WORKERS_K;
const int ROWS = TILE_M * WORKERS_M, PITCH = ROWS + 1;  // the odd pitch spreads the stores over the banks
const int LINES = 4 * VECTORS_DEEP;  // of one patch in one step
const int LOADS = (ROWS * LINES + THREADS - 1) / THREADS;

shared Factors pictureTile[4 * LINES * PITCH];

Row rows[LOADS];
Factors nextPicture[LOADS][2][4];
Bundle weights[4][TILE_N];

// The row of a thread's i-th load. If there are more threads than lines, some do the same work twice.
int loadedRow(int i) { return int((gl_LocalInvocationID.x + uint(i * THREADS)) / uint(LINES) % uint(ROWS)); }
int loadedLine() { return int(gl_LocalInvocationID.x / uint(VECTORS_DEEP) % 4u); }
int loadedVector() { return int(gl_LocalInvocationID.x % uint(VECTORS_DEEP)); }

// The four lines of B' d are d0 - d2, d1 + d2, d2 - d1 and d1 - d3. A thread loads the two that its line needs.
void loadStep(int first) {
    int channel = first + 4 * loadedVector();
    ivec2 sources = ivec2(ivec4(0, 1, 2, 1)[loadedLine()], ivec4(2, 2, 1, 3)[loadedLine()]);
    [[unroll]] for (int i = 0; i < LOADS; i++) {
        [[unroll]] for (int tap = 0; tap < 8; tap++) {
            ivec2 offset = ivec2(tap % 4, sources[tap / 4]);
            bool real = channel < param(CHANNELS) && inside(rows[i].corner + offset);
            nextPicture[i][tap / 4][tap % 4] = real ? loadPicture(rows[i], offset, channel) : Factors(0);
        }
    }
}

void stageStep() {
    [[unroll]] for (int i = 0; i < LOADS; i++) {
        Factors d[4];
        [[unroll]] for (int x = 0; x < 4; x++) d[x] = nextPicture[i][0][x] + Factor(loadedLine() == 1 ? 1.0 : -1.0) * nextPicture[i][1][x];
        int slot = stagedAt(loadedLine() * VECTORS_DEEP + loadedVector(), loadedRow(i), PITCH);
        pictureTile[slot] = d[0] - d[2];
        pictureTile[slot + LINES * PITCH] = d[1] + d[2];
        pictureTile[slot + 2 * LINES * PITCH] = d[2] - d[1];
        pictureTile[slot + 3 * LINES * PITCH] = d[1] - d[3];
    }
}

// No other worker needs this one's weights, so they go straight to registers, each asked for as its last is spent.
void loadBundle(int slot, int bundle) {
    [[unroll]] for (int j = 0; j < TILE_N; j++) weights[slot][j] = loadWeights(part, min(bundle, lastBundle()), cellAt(j).y);
}

// A' is (1, 1, 1, 0) for the first pixel of two and (0, 1, -1, -1) for the second.
float signOf(int pixel, int term) { return pixel == 1 && term > 0 ? -1.0 : 1.0; }

// Four cells at a time go through shared memory, and each of the sixteen workers makes one pixel of one of them.
void finishPatches() {
    ivec2 pixel = ivec2(part % 2, part / 2 % 2);
    [[unroll]] for (int first = 0; first < CELLS; first += ROUND_CELLS) {
        if (first > 0) barrier();
        [[unroll]] for (int i = 0; i < ROUND_CELLS; i++) partials[(part * ROUND_CELLS + i) * OWNERS + owner] = sums[first + i];
        barrier();
        vec4 total = vec4(0);
        [[unroll]] for (int term = 0; term < 9; term++) {
            int place = 4 * (pixel.x + term % 3) + pixel.y + term / 3;
            total += signOf(pixel.x, term % 3) * signOf(pixel.y, term / 3) * partials[(place * ROUND_CELLS + part / 4) * OWNERS + owner];
        }
        ivec2 cell = cellAt(first + part / 4);
        Position at = positionOf(cell);
        at.near.zy = 2 * at.near.zy + pixel;
        if (exists(cell) && at.near.z < param(OUTPUT_W) && at.near.y < param(OUTPUT_H)) finish(at, total, nearExtent().w - cell.y);
    }
    reportOverflow();
}

void main() {
    begin();
    [[unroll]] for (int i = 0; i < LOADS; i++) rows[i] = rowAt(groupRow() + loadedRow(i));
    loadStep(0);
    [[unroll]] for (int k = 0; k < 4; k++) loadBundle(k, k);

    [[dont_unroll]] for (int first = 0; first < param(CHANNELS); first += 4 * VECTORS_DEEP) {
        barrier();
        stageStep();
        barrier();
        loadStep(first + 4 * VECTORS_DEEP);

        beginStep();
        [[unroll]] for (int v = 0; v < VECTORS_DEEP; v++) {
            Factors values[TILE_M];
            [[unroll]] for (int i = 0; i < TILE_M; i++) values[i] = pictureTile[part * VECTORS_DEEP * PITCH + stagedAt(v, i * WORKERS_M + owner / WORKERS_N, PITCH)];
            [[unroll]] for (int k = 0; k < 4 / BUNDLED; k++) {
                int slot = BUNDLED == 1 ? k : 2 * (v & 1) + k;
                [[unroll]] for (int i = 0; i < CELLS; i++) addProduct(i, values[i / TILE_N], k, weights[slot][i % TILE_N]);
                loadBundle(slot, bundleOf(first) + 4 / BUNDLED * (v + BUNDLED) + k);
            }
        }
        endStep();
    }
    endSums();
    finishPatches();
}
