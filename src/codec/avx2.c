#ifdef __x86_64__
#include <immintrin.h>

#define CODEC hl_codec_avx2
#define NAME "AVX2"
#define TARGET __attribute__((target("avx2,bmi,bmi2")))
#define VECTOR_BYTES 32
#define store_past_cache(to, v) _mm256_stream_si256((__m256i *)(to), v)
#define fence() _mm_sfence()
#include "codec/window.h"
#endif
