#include <complex.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

float total(int n, float sum[n], const float x[n])
{
    float all = 0;
    for (int i = 0; i < n; i++)
        all += sum[i] += x[i];
    return all;
}

int tally(int slot)
{
    static int counts[4];
    return ++counts[slot];
}

void gather(int n, int m, const int index[n], const float table[m], float y[n])
{
    for (int i = 0; i < n; i++)
        y[i] = table[index[i]];
}

void matvec(int rows, int cols, float gain, const float w[rows][cols], const float x[cols], float y[rows])
{
    for (int r = 0; r < rows; r++) {
        float sum = 0;
        for (int c = 0; c < cols; c++)
            sum += w[r][c] * x[c];
        y[r] = gain * sum;
    }
}

void iota(int n, int32_t y[n])
{
    for (int i = 0; i < n; i++)
        y[i] = i;
}

void evens(int n, const float *x, const float *bias, float *y)
{
    for (int i = 0; i < n; i++)
        y[2 * i] = x[2 * i] + (bias ? bias[0] : 0);
}

struct sample {
    float value;
    bool valid;
};

uint64_t kinds(int n, const bool flags[n], const struct sample samples[n], float complex z[n], int8_t small[n], uint64_t big)
{
    for (int i = 0; i < n; i++) {
        z[i] *= samples[i].valid ? samples[i].value : 0;
        small[i] += flags[i];
    }
    return big + 1;
}

int collatz(int64_t x)
{
    int steps = 0;
    for (; x != 1; steps = (steps + 1) & 1023)
        x = x % 2 ? 3 * x + 1 : x / 2;
    return steps;
}

float spread(int n, int step, const float x[1])
{
    float scratch[n][n];
    #pragma omp parallel for
    for (int i = 0; i < n; i++)
        scratch[i][0] = x[0] + i;
    return scratch[step % n][0];
}

void fill(int n, float *y)
{
    for (int i = 0; i < n; i++)
        y[i] = 1;
}

int count_nulls(const int *x)
{
    static int nulls;
    return x ? x[0] : ++nulls;
}

int count_nulls_in(int nulls[1], const int *x)
{
    return x ? x[0] : ++nulls[0];
}

void twice(int n, float x[n], float y[n])
{
    for (int i = 0; i < n; i++)
        (y ? y : x)[i] = 2 * x[i];
}

struct sample label(int n, const float x[n], struct sample whole[n], struct sample parts[n])
{
    for (int i = 0; i < n; i++) {
        struct sample made;
        made.value = parts[i].value = x[i];
        made.valid = parts[i].valid = true;
        whole[i] = made;
    }
    struct sample last;
    last.value = x[0];
    last.valid = true;
    return last;
}

/* The rest run from the original file. */

int count_calls(void)
{
    static int calls;
    return getpid() ? ++calls : 0;
}

/* Lasts until the FIFO at `path` has been opened and closed. */
int gate(int n, const uint8_t path[n])
{
    char byte;
    const int fifo = open((const char *)path, O_RDONLY);
    const int got = (int)read(fifo, &byte, 1);
    close(fifo);
    return got;
}

int misbehave(int how)
{
    if (how == 1)
        *(volatile int *)(intptr_t)(getpid() & 7) = 0;
    if (how == 2)
        raise(SIGSTOP);
    return how;
}
