#include <hotloop.h>
#include <stdio.h>

typedef hl_status scale_entry(hl_kernel *kernel, int n, const float *x, float *y);

int main(void)
{
    float x[4] = {1, 2, 3, 4}, y[4] = {0};
    hl_arg sample[] = {hl_int(4), hl_array(HL_F32, x, 4), hl_array(HL_F32, y, 4)};
    hl_kernel *kernel = NULL;
    hl_entry scale = NULL;
    bool failed = hl_kernel_open("examples/scale.c", NULL, &kernel) || hl_kernel_prepare(kernel, sample, 3, NULL) ||
                  hl_kernel_entry(kernel, &scale) || ((scale_entry *)scale)(kernel, 4, x, y); // was scale(4, x, y)
    if (failed)
        fprintf(stderr, "%s\n", hl_last_error());
    else
        printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
    hl_kernel_close(kernel);
    return failed;
}
