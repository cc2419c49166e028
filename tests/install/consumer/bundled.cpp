#include "scale_entry.h"

#include <cstdio>

int main(int, char **argv)
{
    float x[4] = {1, 2, 3, 4}, y[4] = {};
    const hl_arg sample[] = {hl_int(4), hl_array(HL_F32, x, 4), hl_array(HL_F32, y, 4)};
    hl_kernel *kernel = nullptr;
    scale_entry *scale = nullptr;
    const bool failed = hl_kernel_open(argv[1], nullptr, &kernel) || hl_kernel_prepare(kernel, sample, 3, nullptr) ||
                        scale_entry_find(kernel, &scale) || scale(kernel, 4, x, y);
    if (failed)
        std::fprintf(stderr, "%s\n", hl_last_error());
    else
        std::printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
    hl_kernel_close(kernel);
    return failed;
}
