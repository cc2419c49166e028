/* Every word of the request, of the weights and of all earlier steps goes into the reply. It returns the number of steps
 * so far, and the request's checksum. */
#include <stdint.h>

uint64_t step(int width, int depth, const uint32_t weights[width][depth], uint32_t state[width], uint32_t steps[1],
              int n, const uint32_t x[n], uint32_t y[n])
{
    uint32_t checksum = 0;
    #pragma omp parallel for reduction(+:checksum)
    for (int i = 0; i < n; i++)
        checksum += x[i] * (2u * i + 1);

    #pragma omp parallel for
    for (int r = 0; r < width; r++) {
        uint32_t sum = 0;
        #pragma omp simd reduction(+:sum)
        for (int c = 0; c < depth; c++)
            sum += weights[r][c] * (checksum + c);
        state[r] = state[r] * 31 + sum;
    }

    #pragma omp parallel for
    for (int i = 0; i < n; i++)
        y[i] = x[i] ^ state[width - 1 - i % width];
    return (uint64_t)++steps[0] << 32 | checksum;
}
