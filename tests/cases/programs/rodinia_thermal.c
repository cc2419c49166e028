// Bare pointers, long private lists, writable globals for constants, and buffers that swap.
// call: simulate
// args: result:f32[23331] rounds:i32=5 temp:f32[23331]=300..340 power:f32[23331]=0..1 row:i32=101 col:i32=231
// args: result:f32[12] rounds:i32=2 temp:f32[12]=300..340 power:f32[12]=0..1 row:i32=3 col:i32=4
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

typedef float FLOAT;
FLOAT ambient = 80.0;
FLOAT conductance = 0.05;
int num_omp_threads;

long long now(void)
{
    struct timeval tv;
    gettimeofday(&tv, NULL);
    return tv.tv_sec * 1000000LL + tv.tv_usec;
}

void one_round(FLOAT *result, FLOAT *temp, FLOAT *power, int row, int col)
{
    FLOAT delta, here;
    int r, c;
#pragma omp parallel for shared(power, temp, result) private(r, c, delta, here) firstprivate(row, col) schedule(static)
    for (r = 0; r < row; r++) {
        for (c = 0; c < col; c++) {
            here = temp[r * col + c];
            delta = power[r * col + c] + (ambient - here) * 0.001;
            if (r != 0) delta += temp[(r - 1) * col + c] - here;
            if (r != row - 1) delta += temp[(r + 1) * col + c] - here;
            if (c > 0) delta += temp[r * col + c - 1] - here;
            if (c + 1 < col) delta += *(temp + r * col + c + 1) - here;
            result[r * col + c] = here + conductance * delta;
        }
    }
}

void simulate(FLOAT *result, int rounds, FLOAT *temp, FLOAT *power, int row, int col)
{
    FLOAT *r = result, *t = temp;
    while (rounds--) {
        one_round(r, t, power, row, col);
        FLOAT *tmp = t;
        t = r;
        r = tmp;
    }
}

int main(int argc, char **argv)
{
    int side = argc > 1 ? atoi(argv[1]) : 8;
    FLOAT *all = (FLOAT *)calloc(3 * side * side, sizeof(FLOAT));
    long long start = now();
    simulate(all, 10, all + side * side, all + 2 * side * side, side, side);
    printf("%lld us\n", now() - start);
    free(all);
}
