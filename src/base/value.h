/* One slot of a call, as routes and generated code see it. */
#ifndef HL_BASE_VALUE_H
#define HL_BASE_VALUE_H

#include <stdint.h>

typedef struct hl_value {
    union {
        uint64_t bits; /* an integer, extended as its type's sign says; or a float's bits, zero-extended */
        void *data;
    };
    uint64_t bytes; /* behind `data` */
} hl_value;

#endif
