// The geometry of a window that slides over a picture. Pairs are (across, down).

SETTING(KERNEL_W, 0) SETTING(KERNEL_H, 1)
SETTING(STRIDE_W, 2) SETTING(STRIDE_H, 3)
SETTING(DILATION_W, 4) SETTING(DILATION_H, 5)
SETTING(PAD_LEFT, 6) SETTING(PAD_TOP, 7)
SETTING(PADDED, 8)  // whether any window reaches past the picture
SETTING(INPUT_W, 9) SETTING(INPUT_H, 10)

ivec2 firstTap(ivec2 pixel) { return pixel * ivec2(STRIDE_W, STRIDE_H) - ivec2(PAD_LEFT, PAD_TOP); }
ivec2 tapOffset(int x, int y) { return ivec2(x * DILATION_W, y * DILATION_H); }

// Of the pixel at `offset` from a window's corner. The axes are worked out one by one, and not as a vector, so that a
// compiler sees what the taps of a line or a column have in common.
bool insideAcross(ivec2 corner, ivec2 offset) { return PADDED == 0 ? true : uint(corner.x + offset.x) < uint(param(INPUT_W)); }
bool insideDown(ivec2 corner, ivec2 offset) { return PADDED == 0 ? true : uint(corner.y + offset.y) < uint(param(INPUT_H)); }

bool inside(ivec2 corner, ivec2 offset) {
    bool across = insideAcross(corner, offset), down = insideDown(corner, offset);
    return across && down;
}

// A load without a branch is cheaper: it takes the nearest pixel, and a mask of all bits or none drops it if need be.
int nearest(int place, int length) { return PADDED != 0 ? max(min(place, param(length) - 1), 0) : place; }

int nearestAddress(ivec2 corner, ivec2 offset, int across, int down) {
    return nearest(corner.x + offset.x, INPUT_W) * across + nearest(corner.y + offset.y, INPUT_H) * down;
}

uint maskOf(bool keep) { return keep ? ~0u : 0u; }
