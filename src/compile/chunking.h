/* Whether a function's arrays can cross to a device piece by piece, while its main loop is already running. */
#ifndef HL_COMPILE_CHUNKING_H
#define HL_COMPILE_CHUNKING_H

#include "compile/ranges.h"

/* Needs the slots' directions. It marks the loop's IR_SHARE as `chunked`. */
void ir_find_chunking(const ir_ranges *ranges, hl_chunking *chunking);

#endif
