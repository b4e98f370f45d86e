#version 450
// The rows of a table whose margins are not negative, packed together in their order.
//
// The axes are near = (1, n, row, column). Binding 1 is the table, and binding 2 has a margin for each row. The result's
// first value is the count. Below it, each kept row has its number and then its values.
//
// A workgroup takes SPAN rows of one sample. It counts the kept rows before those for itself, which is cheaper than
// waiting for another dispatch, and needs no atomics: they would leave the order to chance.

#include "operands.glsl"

SETTING(SPAN, 0)

const int THREADS = 256, TEAM = 16;
shared int counts[THREADS], teamCounts[THREADS / TEAM], keptRows[THREADS];

Position place(int row, int column) { return Position(ivec4(0), ivec4(0, groupId().y, row, column)); }

// By its bits, since a driver may assume that no float is NaN. A NaN is kept, for the host to find.
bool isKept(int row) {
    uint margin = floatBitsToUint(read2(address2(place(row, 0))));
    return margin <= 0x80000000u || margin > 0xff800000u;
}

// The sum of `count` over the threads before this one, and over all of them.
ivec2 sums(int count) {
    int thread = int(gl_LocalInvocationID.x), team = thread / TEAM;
    ivec2 found = ivec2(0);
    counts[thread] = count;
    barrier();
    for (int i = team * TEAM; i < thread; i++) found.x += counts[i];
    if (thread % TEAM == TEAM - 1) teamCounts[team] = found.x + count;
    barrier();
    for (int i = 0; i < THREADS / TEAM; i++) found += teamCounts[i] * ivec2(i < team, 1);
    return found;
}

void work() {
    int thread = int(gl_LocalInvocationID.x), rows = nearExtent().z, width = 1 + nearExtent().w;
    int start = groupId().x * param(SPAN), end = min(start + param(SPAN), rows);

    int seen = 0;
    for (int row = thread; row < start; row += THREADS) seen += int(isKept(row));
    int done = sums(seen).y;

    for (; start < end; start += THREADS) {
        bool kept = start + thread < end && isKept(start + thread);
        ivec2 found = sums(int(kept));
        if (kept) keptRows[found.x] = start + thread;
        barrier();
        // Neighbouring threads write neighbouring values, as the bus to the host likes it.
        for (int i = thread; i < found.y * width; i += THREADS) {
            int row = keptRows[i / width], column = i % width;
            float value = column == 0 ? float(row) : read1(address1(place(row, column - 1)));
            write(address0(place(1 + done + i / width, column)), value);
        }
        done += found.y;
    }
    if (end == rows && thread == 0) write(address0(place(0, 0)), float(done));
}
