#version 450
// From a picture's bytes to a model's input: colour conversion, resizing, and a crop or a border, in one step.
// The epilogue then applies the mean and the norm.
//
// The axes are near = (n, y, x, c), and a thread makes one pixel. Binding 1 starts with a header for each picture of
// the batch, and their bytes follow. Nothing about a picture is compiled in, so one pipeline and one plan serve every
// size and format. gpu/run/rasters.py writes the header.

#include "epilogue.glsl"

const int HEADER_WORDS = 41;

struct Header {
    ivec3 start, columnStep, rowStep;  // of each stored channel, in bytes
    ivec3 columnShift, rowShift;       // 1 for a channel with half as many columns or rows
    int sampleBytes;
    bool antialias;
    ivec2 size, inner, corner;         // the picture is resized from `size` to `inner`, and put at `corner`
    vec2 scale, radius;                // the picture's pixels for each resized one, and the filter's reach in them
    float fill;                        // the level around the picture, or negative if its edges repeat
    mat3x4 colours;                    // from the stored channels and a 1 to the model's channels
    int taps;                          // the word at which a table of neighbours and weights starts, or 0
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
    h.taps = nextInt();
    return h;
}

ivec3 samplesAt(Header h, int x, int y) {
    ivec3 at = h.start + (ivec3(x) >> h.columnShift) * h.columnStep + (ivec3(y) >> h.rowShift) * h.rowStep;
    uvec3 words = uvec3(words1[at.x >> 2], words1[at.y >> 2], words1[at.z >> 2]);
    return ivec3((words >> 8 * (at & 3)) & (h.sampleBytes == 1 ? 255u : 65535u));
}

vec3 colourAt(Header h, int x, int y) { return clamp(vec4(samplesAt(h, x, y), 1) * h.colours, 0.0, 255.0); }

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

// OpenCV's and ncnn's for bytes: four pixels, with weights of 11 bits. An axis has two neighbours, then weights.
ivec3 fixedPointBlend(Header h, ivec4 across, ivec4 down, bool convertFirst) {
    ivec3 total = ivec3(2);
    [[unroll]] for (int i = 0; i < 2; i++) {
        ivec3 row = ivec3(0);
        [[unroll]] for (int j = 0; j < 2; j++) {
            int x = across[j], y = down[i];
            row += (convertFirst ? ivec3(colourAt(h, x, y) + 0.5) : samplesAt(h, x, y)) * across[2 + j];
        }
        total += (row >> 4) * down[2 + i] >> 16;
    }
    return total >> 2;
}

vec3 fourPixelMean(Header h, ivec2 pixel) {
    // The centre is ((2 pixel + 1) size / inner - 1) / 2, rounded to a float once. The steps cannot overflow.
    ivec2 halves = (2 * pixel + 1) * (h.size / h.inner) - 1;
    ivec2 rest = (2 * pixel + 1) * (h.size % h.inner) + (halves & 1) * h.inner;
    precise vec2 centre = vec2((halves >> 1) + rest / (2 * h.inner)) + vec2(rest % (2 * h.inner)) / vec2(2 * h.inner);
    precise vec2 share = centre - floor(centre), otherShare = 1.0 - share;
    ivec2 near = max(ivec2(floor(centre)), 0), far = min(ivec2(floor(centre)) + 1, h.size - 1);
    ivec2 nearWeight = ivec2(roundEven(otherShare * 2048.0)), farWeight = ivec2(roundEven(share * 2048.0));
    ivec4 across = ivec4(near.x, far.x, nearWeight.x, farWeight.x);
    return vec3(fixedPointBlend(h, across, ivec4(near.y, far.y, nearWeight.y, farWeight.y), true));
}

ivec4 tap(Header h, int index) {
    cursor = h.taps + 4 * index;
    ivec2 neighbours = nextPair();
    return ivec4(neighbours, nextPair());
}

// With a table, the picture need have only the rows that are read. As in ncnn, colours are converted last.
vec3 tabledMean(Header h, ivec2 pixel) {
    return floor(vec4(fixedPointBlend(h, tap(h, pixel.x), tap(h, h.inner.x + pixel.y), false), 1) * h.colours);
}

vec3 filtered(Header h, ivec2 pixel) {
    if (h.taps != 0) return tabledMean(h, pixel);
    return h.antialias || h.sampleBytes > 1 ? triangleMean(h, pixel) : fourPixelMean(h, pixel);
}

void work() {
    Position at;
    if (!locate(threadId(), 4, at)) return;
    Header h = readHeader(at.near.x);
    ivec2 wanted = at.near.zy - h.corner, inside = clamp(wanted, ivec2(0), h.inner - 1);
    vec3 colour = wanted != inside && h.fill >= 0.0 ? vec3(h.fill) : filtered(h, inside);
    finish(at, vec4(colour, 0), nearExtent().w);
    reportOverflow();
}
