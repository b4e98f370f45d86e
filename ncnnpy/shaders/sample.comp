#version 450
// From a picture's bytes to a model's input: colour conversion, resizing, and a crop or a border, in one step.
// The epilogue then applies the mean and the norm.
//
// The axes are near = (n, y, x, c), and a thread makes one pixel. Binding 1 starts with a header for each picture of
// the batch, and their bytes follow. Nothing about a picture is compiled in, so one pipeline and one plan serve every
// size and format. gpu/run/rasters.py writes the header.

#include "epilogue.glsl"

const int HEADER_WORDS = 40;

struct Header {
    ivec3 start, columnStep, rowStep;  // of each stored channel, in bytes
    ivec3 columnShift, rowShift;       // 1 for a channel with half as many columns or rows
    int sampleBytes;
    bool antialias;
    ivec2 size, inner, corner;         // the picture is resized from `size` to `inner`, and put at `corner`
    vec2 scale, radius;                // the picture's pixels for each resized one, and the filter's reach in them
    float fill;                        // the level around the picture, or negative if its edges repeat
    mat3x4 colours;                    // from the stored channels and a 1 to the model's channels
};

int cursor;
int nextInt() { return int(words1[cursor++]); }
ivec2 nextPair() { int x = nextInt(); return ivec2(x, nextInt()); }
ivec3 nextTriple() { ivec2 xy = nextPair(); return ivec3(xy, nextInt()); }

Header readHeader(int picture) {
    Header h;
    cursor = picture * HEADER_WORDS;
    h.start = nextTriple(); h.columnStep = nextTriple(); h.rowStep = nextTriple();
    h.columnShift = nextTriple(); h.rowShift = nextTriple();
    h.sampleBytes = nextInt(); h.antialias = nextInt() != 0;
    h.size = nextPair(); h.inner = nextPair(); h.corner = nextPair();
    h.scale = intBitsToFloat(nextPair()); h.radius = intBitsToFloat(nextPair());
    h.fill = intBitsToFloat(nextInt());
    [[unroll]] for (int i = 0; i < 3; i++) {
        ivec3 factors = nextTriple();
        h.colours[i] = intBitsToFloat(ivec4(factors, nextInt()));
    }
    return h;
}

vec3 colourAt(Header h, int x, int y) {
    ivec3 at = h.start + (ivec3(x) >> h.columnShift) * h.columnStep + (ivec3(y) >> h.rowShift) * h.rowStep;
    uvec3 words = uvec3(words1[at.x >> 2], words1[at.y >> 2], words1[at.z >> 2]);
    uvec3 samples = (words >> 8 * (at & 3)) & (h.sampleBytes == 1 ? 255u : 65535u);
    return clamp(vec4(samples, 1) * h.colours, 0.0, 255.0);
}

// Models are trained on whole levels, and a level's difference can move a score. So both filters round as the
// libraries that they stand for do.
vec3 rounded(Header h, vec3 colour) { return h.sampleBytes == 1 ? floor(colour + 0.5001) : colour; }

// Pillow's: the mean of the pixels around the centre, weighted by a triangle, first along rows and then down columns.
vec3 triangleMean(Header h, ivec2 pixel) {
    vec2 centre = (vec2(pixel) + 0.5) * h.scale - 0.5, slope = 1.0 / h.radius;
    ivec2 first = max(ivec2(floor(centre - h.radius)) + 1, 0), end = min(ivec2(ceil(centre + h.radius)), h.size);
    vec4 sums = vec4(0);
    for (int y = first.y; y < end.y; y++) {
        vec4 row = vec4(0);
        for (int x = first.x; x < end.x; x++) row += (1.0 - abs(x - centre.x) * slope.x) * vec4(colourAt(h, x, y), 1);
        sums += (1.0 - abs(y - centre.y) * slope.y) * vec4(rounded(h, row.rgb / row.a), 1);
    }
    return rounded(h, sums.rgb / sums.a);
}

// OpenCV's and ncnn's for bytes: four pixels, with weights of 11 bits.
vec3 fixedPointBlend(Header h, ivec2 pixel) {
    // The centre is ((2 pixel + 1) size / inner - 1) / 2, rounded to a float once. The steps cannot overflow.
    ivec2 halves = (2 * pixel + 1) * (h.size / h.inner) - 1;
    ivec2 rest = (2 * pixel + 1) * (h.size % h.inner) + (halves & 1) * h.inner;
    precise vec2 centre = vec2((halves >> 1) + rest / (2 * h.inner)) + vec2(rest % (2 * h.inner)) / vec2(2 * h.inner);
    precise vec2 share = centre - floor(centre), otherShare = 1.0 - share;
    ivec2 near = max(ivec2(floor(centre)), 0), far = min(ivec2(floor(centre)) + 1, h.size - 1);
    ivec2 nearWeight = ivec2(roundEven(otherShare * 2048.0)), farWeight = ivec2(roundEven(share * 2048.0));
    ivec3 total = ivec3(2);
    [[unroll]] for (int i = 0; i < 2; i++) {
        int y = i == 0 ? near.y : far.y;
        ivec3 row = ivec3(colourAt(h, near.x, y) + 0.5) * nearWeight.x + ivec3(colourAt(h, far.x, y) + 0.5) * farWeight.x;
        total += (row >> 4) * (i == 0 ? nearWeight.y : farWeight.y) >> 16;
    }
    return vec3(total >> 2);
}

vec3 filtered(Header h, ivec2 pixel) {
    return h.antialias || h.sampleBytes > 1 ? triangleMean(h, pixel) : fixedPointBlend(h, pixel);
}

void main() {
    Position at;
    if (!locate(threadId(), 4, at)) return;
    Header h = readHeader(at.near.x);
    ivec2 wanted = at.near.zy - h.corner, inside = clamp(wanted, ivec2(0), h.inner - 1);
    vec3 colour = wanted != inside && h.fill >= 0.0 ? vec3(h.fill) : filtered(h, inside);
    finish(at, vec4(colour, 0), nearExtent().w);
    reportOverflow();
}
