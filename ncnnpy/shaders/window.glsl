// The geometry of a window that slides over a picture. Pairs are (across, down).

SETTING(KERNEL_W, 0) SETTING(KERNEL_H, 1)
SETTING(STRIDE_W, 2) SETTING(STRIDE_H, 3)
SETTING(DILATION_W, 4) SETTING(DILATION_H, 5)
SETTING(PAD_LEFT, 6) SETTING(PAD_TOP, 7)
SETTING(PADDED, 8)  // whether any window reaches past the picture
SETTING(INPUT_W, 9) SETTING(INPUT_H, 10)

ivec2 firstTap(ivec2 pixel) { return pixel * ivec2(STRIDE_W, STRIDE_H) - ivec2(PAD_LEFT, PAD_TOP); }
ivec2 tapOffset(int x, int y) { return ivec2(x * DILATION_W, y * DILATION_H); }
bool inside(ivec2 pixel) { return PADDED == 0 || all(lessThan(uvec2(pixel), uvec2(param(INPUT_W), param(INPUT_H)))); }
