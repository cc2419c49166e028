#define CODEC hl_codec_portable
#define NAME "portable"
#define TARGET
#define VECTOR_BYTES 16
#define store_past_cache(to, v) (*(vector *)(to) = (v))
#define fence() (void)0
#include "codec/window.h"
