// From a thread's sums to the result. The kernel first defines CELLS, the cells of one thread, and OWNERS,
// the threads of a workgroup that have different cells; and later `cellAt`, the row and column of a cell.

const int OWN_CELLS = (CELLS + WORKERS_K - 1) / WORKERS_K;
const bool EARLY = OWN_CELLS <= 4;
shared vec4 partials[WORKERS_K > 1 ? WORKERS_K * CELLS * OWNERS : 1];
Extras early[OWN_CELLS];
vec4 sums[CELLS];
ivec2 cellAt(int index);

// With few cells, the epilogue's operands are asked for before the sums, and arrive meanwhile.
void fetchEarly(int part) {
    [[unroll]] for (int i = 0; i < (EARLY ? OWN_CELLS : 0); i++) early[i] = fetchCell(cellAt(part + i * WORKERS_K));
}

// Workers that share a tile add their sums up in a fixed order, each for its share of the cells.
void finishTile(int part, int owner) {
    if (WORKERS_K > 1) {
        [[unroll]] for (int i = 0; i < CELLS; i++) partials[(part * CELLS + i) * OWNERS + owner] = sums[i];
        barrier();
    }
    [[unroll]] for (int i = 0; i < OWN_CELLS; i++) {
        int index = part + i * WORKERS_K;
        if (CELLS % WORKERS_K != 0 && index >= CELLS) continue;
        vec4 sum = WORKERS_K > 1 ? vec4(0) : sums[i];
        if (WORKERS_K > 1) {
            [[unroll]] for (int k = 0; k < WORKERS_K; k++) sum += partials[(k * CELLS + index) * OWNERS + owner];
        }
        finishCell(cellAt(index), sum, EARLY ? early[i] : fetchCell(cellAt(index)));
    }
    reportOverflow();
}
