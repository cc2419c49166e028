#ifdef __x86_64__
#include <immintrin.h>

#define CODEC hl_codec_avx512
#define NAME "AVX-512"
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,bmi,bmi2")))
#define VECTOR_BYTES 64
#define store_past_cache(to, v) _mm512_stream_si512((__m512i *)(to), v)
#define fence() _mm_sfence()
#include "codec/window.h"
#endif
