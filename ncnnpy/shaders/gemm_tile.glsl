// From a thread's sums to the result. The kernel first defines CELLS, the cells of one thread; OWNERS, the threads of
// a workgroup that have different cells; and BORROWED, how much of `scratch` it uses before that. Later it defines `cellAt`.

SETTING(ROUND_CELLS, 21)  // how many of each thread's cells fit in shared memory at once

const int OWN_CELLS = (CELLS + WORKERS_K - 1) / WORKERS_K;
const int BATCH = OWN_CELLS > 16 ? OWN_CELLS / 4 : OWN_CELLS > 4 ? 4 : OWN_CELLS;
const bool EARLY = OWN_CELLS == BATCH;
const int PARTIALS = WORKERS_K > 1 ? WORKERS_K * ROUND_CELLS * OWNERS : 1;

// NVIDIA's compiler unrolls no loop that is long or has a barrier, and would then keep `sums` in memory.
#define UP_TO_FOUR(count, action) action(0); if (count > 1) action(1); if (count > 2) action(2); if (count > 3) action(3);

shared uvec4 scratch[PARTIALS > BORROWED ? PARTIALS : BORROWED];
int owner, part;  // this thread's place among the OWNERS, and along the depth
Extras extras[BATCH];
vec4 sums[CELLS], totals[OWN_CELLS];

Cell cellAt(int index);

// The epilogue's operands are asked for several cells at a time. With few cells they arrive while the sums are made.
void fetchBatch(int batch) {
    [[unroll]] for (int i = 0; i < BATCH; i++) extras[i] = fetchCell(cellAt(part + (batch * BATCH + i) * WORKERS_K));
}

void shareRound(int round) {
    if (round > 0 || BORROWED > 0) barrier();
    [[unroll]] for (int i = 0; i < ROUND_CELLS; i++) scratch[(part * ROUND_CELLS + i) * OWNERS + owner] = floatBitsToUint(sums[round * ROUND_CELLS + i]);
    barrier();
}

vec4 partial(int whose, int cell) { return uintBitsToFloat(scratch[whose * (ROUND_CELLS * OWNERS) + (cell * OWNERS + owner)]); }

vec4 sumOfParts(int first, int apart, int count, int cell) {
    vec4 total = partial(first, cell);
    [[unroll]] for (int k = 1; k < count; k++) total += partial(first + k * apart, cell);
    return total;
}

// Workers that share a tile add their sums up in a fixed order, and in two stages if they are many.
// Each ends with every WORKERS_K-th cell.
void addRound(int round) {
    const int LEFT = WORKERS_K > 16 ? 8 : WORKERS_K;
    shareRound(round);
    if (LEFT < WORKERS_K) {
        [[unroll]] for (int i = 0; i < (LEFT * ROUND_CELLS + WORKERS_K - 1) / WORKERS_K; i++) {
            uint slot = uint(part + i * WORKERS_K), cells = uint(ROUND_CELLS);
            if (slot < LEFT * cells) scratch[slot * OWNERS + owner] = floatBitsToUint(sumOfParts(int(slot / cells), LEFT, WORKERS_K / LEFT, int(slot % cells)));
        }
        barrier();
    }
    [[unroll]] for (int i = 0; i < OWN_CELLS; i++) {
        int first = round * ROUND_CELLS, cell = part + i * WORKERS_K - first;
        if (i * WORKERS_K >= first + ROUND_CELLS || (i + 1) * WORKERS_K <= first) continue;
        if (ROUND_CELLS >= WORKERS_K || uint(cell) < uint(ROUND_CELLS)) totals[i] = sumOfParts(0, 1, LEFT, cell);
    }
}

void finishBatch(int batch) {
    if (!EARLY) fetchBatch(batch);
    [[unroll]] for (int i = 0; i < BATCH; i++) {
        int own = batch * BATCH + i;
        finishCell(cellAt(part + own * WORKERS_K), WORKERS_K > 1 ? totals[own] : sums[own], extras[i]);
    }
}

void finishTile() {
    if (WORKERS_K > 1) { UP_TO_FOUR(CELLS / ROUND_CELLS, addRound) }
    if (CELLS >= WORKERS_K || part < CELLS) { UP_TO_FOUR(OWN_CELLS / BATCH, finishBatch) }
    reportOverflow();
}
