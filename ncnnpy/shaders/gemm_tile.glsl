// From a thread's sums to the result. The kernel first defines CELLS, the cells of one thread, and OWNERS,
// the threads of a workgroup that have different cells; and later `cellAt`, the row and column of a cell.

SETTING(ROUND_CELLS, 17)  // how many of each thread's cells fit in shared memory at once

const int OWN_CELLS = (CELLS + WORKERS_K - 1) / WORKERS_K;
const bool EARLY = OWN_CELLS <= 4;

shared vec4 partials[WORKERS_K > 1 ? WORKERS_K * ROUND_CELLS * OWNERS : 1];
Extras early[OWN_CELLS];
vec4 sums[CELLS];

ivec2 cellAt(int index);

// With few cells, the epilogue's operands are asked for before the sums, and arrive meanwhile.
void fetchEarly(int part) {
    [[unroll]] for (int i = 0; i < (EARLY ? OWN_CELLS : 0); i++) early[i] = fetchCell(cellAt(part + i * WORKERS_K));
}

// Workers that share a tile add their sums up in a fixed order. Each ends with every WORKERS_K-th cell, first in `sums`.
void addParts(int part, int owner) {
    vec4 totals[OWN_CELLS];
    [[unroll]] for (int first = 0; first < CELLS; first += ROUND_CELLS) {
        if (first > 0) barrier();
        [[unroll]] for (int i = 0; i < ROUND_CELLS; i++) partials[(part * ROUND_CELLS + i) * OWNERS + owner] = sums[first + i];
        barrier();
        [[unroll]] for (int i = 0; i < OWN_CELLS; i++) {
            if (i * WORKERS_K >= first + ROUND_CELLS || (i + 1) * WORKERS_K <= first) continue;
            int cell = part + i * WORKERS_K - first;
            if (ROUND_CELLS < WORKERS_K && uint(cell) >= uint(ROUND_CELLS)) continue;
            totals[i] = partials[cell * OWNERS + owner];
            [[unroll]] for (int k = 1; k < WORKERS_K; k++) totals[i] += partials[(k * ROUND_CELLS + cell) * OWNERS + owner];
        }
    }
    [[unroll]] for (int i = 0; i < OWN_CELLS; i++) sums[i] = totals[i];
}

void finishTile(int part, int owner) {
    if (WORKERS_K > 1) addParts(part, owner);
    if (CELLS < WORKERS_K && part >= CELLS) return;
    [[unroll]] for (int i = 0; i < OWN_CELLS; i++) {
        ivec2 cell = cellAt(part + i * WORKERS_K);
        finishCell(cell, sums[i], EARLY ? early[i] : fetchCell(cell));
    }
    reportOverflow();
}
