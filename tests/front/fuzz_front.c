/* A libFuzzer target: any text gives an error, a declined unit or a function. Seed it with the output of `cc -E`. */
#include "compile/unit.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    hl_unit *unit;
    if (hl_unit_parse((const char *)data, size, NULL, &unit) != HL_OK)
        return 0;
    if (!unit->function == !unit->declined || unit->param_count < unit->argument_count)
        abort();
    hl_unit_free(unit);
    return 0;
}
