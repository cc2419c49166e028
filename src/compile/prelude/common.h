/* What generated code needs on every target. */
typedef signed char hl_i8;
typedef short hl_i16;
typedef int hl_i32;
typedef long long hl_i64;
typedef unsigned char hl_u8;
typedef unsigned short hl_u16;
typedef unsigned hl_u32;
typedef unsigned long long hl_u64;
typedef float hl_f32;
typedef double hl_f64;
typedef char *hl_ptr;

#define HL_ALIGN_16 __attribute__((aligned(16)))
#define HL_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define HL_PRAGMA(text) _Pragma(#text)

#define HL_DEFINE_ORDER(type)                   \
    HL_FUNCTION type type##_min(type a, type b) \
    {                                           \
        return a < b ? a : b;                   \
    }                                           \
    HL_FUNCTION type type##_max(type a, type b) \
    {                                           \
        return a > b ? a : b;                   \
    }

#define HL_DEFINE_BITS(type, word)                 \
    HL_FUNCTION type type##_from_bits(hl_u64 bits) \
    {                                              \
        union {                                    \
            word whole;                            \
            type real;                             \
        } both = {(word)bits};                     \
        return both.real;                          \
    }                                              \
    HL_FUNCTION word type##_bits(type value)       \
    {                                              \
        union {                                    \
            type real;                             \
            word whole;                            \
        } both = {value};                          \
        return both.whole;                         \
    }

HL_DEFINE_ORDER(hl_i32)
HL_DEFINE_ORDER(hl_i64)
HL_DEFINE_ORDER(hl_u32)
HL_DEFINE_ORDER(hl_u64)
HL_DEFINE_ORDER(hl_f32)
HL_DEFINE_ORDER(hl_f64)
HL_DEFINE_BITS(hl_f32, hl_u32)
HL_DEFINE_BITS(hl_f64, hl_u64)

/* Where piece number `piece` of a loop starts. Long pieces are whole vectors, and so seldom share a cache line. */
HL_FUNCTION hl_u64 hl_cut(hl_u64 trips, hl_u64 piece, hl_u64 pieces)
{
    if (piece == 0 || piece == pieces)
        return piece ? trips : 0;
    const hl_u64 start = trips / pieces * piece + trips % pieces * piece / pieces;
    return trips >= 256 * pieces ? start & ~15ULL : start;
}
