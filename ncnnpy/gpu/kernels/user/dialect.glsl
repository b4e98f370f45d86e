// ncnn's dialect of GLSL. This text is placed after the #version line of a user's kernel.
//
// sfp types are what buffers hold, afp types what is computed with, and lfp types what shared memory holds.
// A vector of eight is two vectors of four. Names that start with `dialect_` are this file's own.

#extension GL_EXT_scalar_block_layout : enable
#extension GL_EXT_control_flow_attributes : enable
#if NCNN_fp16_storage
#extension GL_EXT_shader_16bit_storage : require
#endif
#if NCNN_fp16_arithmetic
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#endif

// A size that is a specialisation constant where that is set, and else a push constant.
#define psc(name) (name != 0 ? name : p.name)

// Arithmetic.

#if NCNN_fp16_arithmetic
#define afp float16_t
#define afpvec2 f16vec2
#define afpvec4 f16vec4
#define afpvec8 f16mat2x4
#define afpmat4 f16mat4
#else
#define afp float
#define afpvec2 vec2
#define afpvec4 vec4
#define afpvec8 mat2x4
#define afpmat4 mat4
#endif

// Storage. Each kind says how a stored vector becomes fp32 and back, and where the halves of eight values are.

#if NCNN_fp16_storage
#define sfp float16_t
#define sfpvec2 f16vec2
#define sfpvec4 f16vec4
#ifndef dialect_shader_declares_sfpvec8
struct sfpvec8 { f16vec4 abcd; f16vec4 efgh; };
#endif
#define dialect_low(stored) stored.abcd
#define dialect_high(stored) stored.efgh
#elif NCNN_fp16_packed
#define sfp float  // a lone value has nothing to share a word with
#define sfpvec2 uint
#define sfpvec4 uvec2
#define sfpvec8 uvec4
#define dialect_low(stored) stored.xy
#define dialect_high(stored) stored.zw
#else
#define sfp float
#define sfpvec2 vec2
#define sfpvec4 vec4
#define sfpvec8 mat2x4
#define dialect_low(stored) stored[0]
#define dialect_high(stored) stored[1]
#endif

// GLSL has 16-bit matrices only along with 16-bit arithmetic.
#if NCNN_fp16_storage && NCNN_fp16_arithmetic
#define sfpmat4 f16mat4
#else
#define sfpmat4 mat4
#endif

#if NCNN_fp16_packed
#define dialect_read2 unpackHalf2x16
#define dialect_write2(value) packHalf2x16(vec2(value))
vec4 dialect_read4(uvec2 words) { return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y)); }
uvec2 dialect_write4(vec4 value) { return uvec2(packHalf2x16(value.xy), packHalf2x16(value.zw)); }
#else
#define dialect_read2 vec2
#define dialect_write2 sfpvec2
#define dialect_read4 vec4
#define dialect_write4 sfpvec4
#endif

// Buffers. Copies go through fp32, so that fp16 arithmetic does not round them.

#define buffer_ld1(from, i) afp(from[i])
#define buffer_ld2(from, i) afpvec2(dialect_read2(from[i]))
#define buffer_ld4(from, i) afpvec4(dialect_read4(from[i]))
#define buffer_ld8(from, i) afpvec8(dialect_read4(dialect_low(from[i])), dialect_read4(dialect_high(from[i])))

#define buffer_st1(to, i, value) to[i] = sfp(value)
#define buffer_st2(to, i, value) to[i] = dialect_write2(value)
#define buffer_st4(to, i, value) to[i] = dialect_write4(vec4(value))
#define dialect_store8(to, i, low, high) dialect_low(to[i]) = dialect_write4(low), dialect_high(to[i]) = dialect_write4(high)
#define buffer_st8(to, i, value) dialect_store8(to, i, vec4((value)[0]), vec4((value)[1]))

#define buffer_cp1(to, i, from, j) to[i] = from[j]
#define buffer_cp2 buffer_cp1
#define buffer_cp4 buffer_cp1
#define buffer_cp8(to, i, from, j) dialect_low(to[i]) = dialect_low(from[j]), dialect_high(to[i]) = dialect_high(from[j])

#define dialect_gather(from, j) vec4(float(from[(j).x]), float(from[(j).y]), float(from[(j).z]), float(from[(j).w]))
#define dialect_scatter(to, i, v) to[(i).x] = sfp(v.x), to[(i).y] = sfp(v.y), to[(i).z] = sfp(v.z), to[(i).w] = sfp(v.w)
#define buffer_cp1to4(to, i, from, j) to[i] = dialect_write4(dialect_gather(from, j))
#define buffer_cp1to8(to, i, from, j, k) dialect_store8(to, i, dialect_gather(from, j), dialect_gather(from, k))
#define buffer_cp4to8(to, i, from, j) dialect_low(to[i]) = from[(j).x], dialect_high(to[i]) = from[(j).y]
#define buffer_cp4to1(to, i, from, j) dialect_scatter(to, i, dialect_read4(from[j]))
#define buffer_cp8to4(to, i, from, j) to[(i).x] = dialect_low(from[j]), to[(i).y] = dialect_high(from[j])
#define buffer_cp8to1(to, i, k, from, j) \
    dialect_scatter(to, i, dialect_read4(dialect_low(from[j]))), dialect_scatter(to, k, dialect_read4(dialect_high(from[j])))

// Shared memory.

#define lfp afp
#define lfpvec4 afpvec4
#define buffer_sm1 buffer_ld1
#define buffer_sm4 buffer_ld4
#define sfp2lfp afp
#define sfp2lfpvec4(stored) afpvec4(dialect_read4(stored))
#define lfp2afp afp
#define lfp2afpvec4 afpvec4
#define afp2lfp afp
#define afp2lfpvec4 afpvec4

// Images. Eight values are two texels side by side.

#if NCNN_fp16_storage || NCNN_fp16_packed
#define imfmtc1 r16f
#define imfmtc4 rgba16f
#define unfp mediump
#else
#define imfmtc1 r32f
#define imfmtc4 rgba32f
#define unfp highp
#endif

int dialect_texel(int at, int part) { return 2 * at + part; }
ivec2 dialect_texel(ivec2 at, int part) { return ivec2(2 * at.x + part, at.y); }
ivec3 dialect_texel(ivec3 at, int part) { return ivec3(2 * at.x + part, at.yz); }

#define image3d_ld1(from, at) afp(texelFetch(from, at, 0).r)
#define image3d_ld4(from, at) afpvec4(texelFetch(from, at, 0))
#define image3d_ld8(from, at) afpvec8(texelFetch(from, dialect_texel(at, 0), 0), texelFetch(from, dialect_texel(at, 1), 0))
#define image3d_st1(to, at, value) imageStore(to, at, vec4(value))
#define image3d_st4 image3d_st1
#define image3d_st8(to, at, value) \
    image3d_st4(to, dialect_texel(at, 0), (value)[0]), image3d_st4(to, dialect_texel(at, 1), (value)[1])
#define image3d_cp1(to, at, from, source) imageStore(to, at, texelFetch(from, source, 0))
#define image3d_cp4 image3d_cp1
#define image3d_cp8(to, at, from, source) \
    image3d_cp4(to, dialect_texel(at, 0), from, dialect_texel(source, 0)), \
    image3d_cp4(to, dialect_texel(at, 1), from, dialect_texel(source, 1))

#define image2d_ld1 image3d_ld1
#define image2d_ld4 image3d_ld4
#define image2d_ld8 image3d_ld8
#define image2d_st1 image3d_st1
#define image2d_st4 image3d_st4
#define image2d_st8 image3d_st8
#define image2d_cp1 image3d_cp1
#define image2d_cp4 image3d_cp4
#define image2d_cp8 image3d_cp8

#define image1d_ld1 image3d_ld1
#define image1d_ld4 image3d_ld4
#define image1d_ld8 image3d_ld8
#define image1d_st1 image3d_st1
#define image1d_st4 image3d_st4
#define image1d_st8 image3d_st8
#define image1d_cp1 image3d_cp1
#define image1d_cp4 image3d_cp4
#define image1d_cp8 image3d_cp8
