// What the matrix-product kernels share. Each computes a convolution as an implicit GEMM: a row is an output
// pixel, a column an output channel, and the depth runs over taps and input channels, read straight from the
// picture. A plain matrix product is the case of one tap.
//
// The axes are far.zw = the independent products (groups, or a batch) and near = (n, y, x, channel).
// Binding 1 is the picture, and binding 2 the weights. Workgroups are numbered (columns, rows, products).

#include "epilogue.glsl"
#include "window.glsl"

SETTING(CHANNELS, 11)  // input channels of one product
SETTING(TILE_M, 12) SETTING(TILE_N, 13)  // the tile of one worker (a thread or a subgroup), in the kernel's units
SETTING(WORKERS_M, 14) SETTING(WORKERS_N, 15)
SETTING(WORKERS_K, 16)  // how many workers share a tile, each with a part of the depth

// A gate scales the picture's channels as they are loaded, by a vector for each sample. It takes binding 6.
const bool GATED = (FORMAT6 & GATE) != 0;

int rowCount() { return nearExtent().x * nearExtent().y * nearExtent().z; }

ivec4 product() {
    int index = groupId().z;
    return peel(index, farExtent());
}

// (n, y, x) of a row. Rows past the last repeat it, so that their loads stay within bounds.
ivec3 pixelOf(int row) {
    row = min(row, rowCount() - 1);
    ivec3 pixel = ivec3(0);
    if (nearExtent_0 == ONE && nearExtent_1 == ONE) return ivec3(0, 0, row);
    pixel.z = peel(row, nearExtent().z);
    pixel.y = nearExtent_0 == ONE ? row : peel(row, nearExtent().y);
    if (nearExtent_0 != ONE) pixel.x = row;
    return pixel;
}

// A row's first tap: where it is in the picture, its address, and that of its gate.
struct Row { ivec2 corner; int address; int gate; };

Row rowAt(int row) {
    ivec3 pixel = pixelOf(row);
    ivec2 corner = firstTap(pixel.zy);
    Position at = Position(product(), ivec4(pixel.x, corner.yx, 0));
    return Row(corner, address1(at), address6(at));
}

int addressOffset(ivec2 offset) { return offset.x * nearStrides1().z + offset.y * nearStrides1().y; }

// A cell is four neighbouring columns of a row.
bool exists(ivec2 cell) { return cell.x < rowCount() && cell.y < nearExtent().w; }
Position positionOf(ivec2 cell) { return Position(product(), ivec4(pixelOf(cell.x), cell.y)); }

Extras fetchCell(ivec2 cell) {
    cell.y = min(cell.y, nearExtent().w - 1 & ~3);
    return fetch(positionOf(cell), nearExtent().w - cell.y);
}

void finishCell(ivec2 cell, vec4 value, Extras extras) {
    if (exists(cell)) finish(positionOf(cell), value, extras, nearExtent().w - cell.y);
}
