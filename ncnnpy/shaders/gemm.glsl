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

// In some kernels a row is a patch of pixels. Then the extent counts patches, and the last may reach past the result.
SETTING(PATCH_W, 17) SETTING(PATCH_H, 18)
SETTING(OUTPUT_W, 19) SETTING(OUTPUT_H, 20)

// A gate scales the picture's channels as they are loaded, by a vector for each sample. It takes binding 6.
const bool GATED = (FORMAT6 & GATE) != 0;

int rowCount() { return nearExtent().x * nearExtent().y * nearExtent().z; }

ivec4 product() {
    int index = groupId().z;
    return peel(index, farExtent());
}

// (n, y, x) of a row's first pixel. Rows past the last repeat it, so that their loads stay within bounds.
ivec3 pixelOf(int row) {
    row = min(row, rowCount() - 1);
    int x = nearExtent_0 == ONE && nearExtent_1 == ONE ? row : peel(row, nearExtent().z, RECIPROCAL_Z);
    int y = nearExtent_1 == ONE ? 0 : nearExtent_0 == ONE ? row : peel(row, nearExtent().y, RECIPROCAL_Y);
    return ivec3(nearExtent_0 == ONE ? 0 : row, y * PATCH_H, x * PATCH_W);
}

// A row's first tap: where it is in the picture, and its address; and the addresses of that picture and of its gate.
struct Row { ivec2 corner; int address; int picture; int gate; };

Row rowAt(int row) {
    ivec3 pixel = pixelOf(row);
    ivec2 corner = firstTap(pixel.zy);
    Position at = Position(product(), ivec4(pixel.x, corner.yx, 0));
    return Row(corner, address1(at), address1(Position(at.far, ivec4(pixel.x, 0, 0, 0))), address6(at));
}

int addressOffset(ivec2 offset) { return offset.x * nearStrides1().z + offset.y * nearStrides1().y; }
int nearestAddress(Row row, ivec2 offset) { return row.picture + nearestAddress(row.corner, offset, nearStrides1().z, nearStrides1().y); }

int realColumn(int column) { return min(column, nearExtent().w - 1 & ~3); }

// Four neighbouring columns of a pixel. One that does not exist has the position of one that does.
struct Cell { Position at; bool exists; };

// `pixel` counts across and down within the row's patch.
Cell cellOf(int row, int column, ivec2 pixel) {
    ivec3 first = pixelOf(row);
    int y = first.y + pixel.y, lastY = PATCH_H > 1 ? param(OUTPUT_H) - 1 : y;
    int x = first.z + pixel.x, lastX = PATCH_W > 1 ? param(OUTPUT_W) - 1 : x;
    bool real = row < rowCount(), down = y <= lastY, across = x <= lastX, wanted = column < nearExtent().w;
    return Cell(Position(product(), ivec4(first.x, min(y, lastY), min(x, lastX), realColumn(column))), real && down && across && wanted);
}

Cell cellOf(int row, int column) { return cellOf(row, column, ivec2(0)); }

Extras fetchCell(Cell cell) { return fetch(cell.at, nearExtent().w - cell.at.near.w); }

void finishCell(Cell cell, vec4 value, Extras extras) {
    if (cell.exists) finish(cell.at, value, extras, nearExtent().w - cell.at.near.w);
}
