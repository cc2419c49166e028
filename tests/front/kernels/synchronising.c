// Atomics in all their forms, nested critical sections, and the constructs that run on one thread.
// call: synchronising
// args: n:i32=2003 x:i32[2003]=0..99 y:i32[3,2003] out:i64[16] real:f64[2]
#ifdef _OPENMP
#include <omp.h>
#else
#define omp_get_thread_num() 0
#define omp_set_num_threads(n) (void)0
#endif

typedef struct {
    int value, index;
} peak;
#pragma omp declare reduction(higher : peak : omp_out = omp_in.value > omp_out.value ? omp_in : omp_out)

static int doubled(int v)
{
    return 2 * v;
}

void synchronising(int n, const int x[n], int y[3][n], long out[16], double real[2])
{
    int lowest = 1000, flag = 0, seen = 0, toggled = 0, guarded = 0, prefix = 0;
    unsigned char small = 0;
    struct { long hits; float mass; } tally = {0};
    long partial[4] = {0};

#pragma omp parallel for reduction(+ : seen)
    for (int i = 0; i < n; i++) {
        long before;
        int now;
#pragma omp atomic
        real[x[i] & 1] += doubled(x[i]);
#pragma omp atomic
        tally.mass = 0.5f * x[i] + tally.mass;
#pragma omp atomic
        toggled = 1 - toggled;
#pragma omp atomic
        small += x[i];
#pragma omp atomic compare
        if (x[i] < lowest) { lowest = x[i]; }
#pragma omp atomic compare
        out[0] = out[0] < x[i] + 100 ? x[i] + 100 : out[0];
#pragma omp atomic write
        flag = 7;
#pragma omp atomic read
        now = flag;
#pragma omp atomic capture
        { tally.hits += 2; before = tally.hits; }
        seen += now + before;
#pragma omp critical(outer)
        {
#pragma omp critical(inner)
            guarded += x[i];
        }
    }
    out[1] = lowest, out[2] = seen, out[3] = toggled, out[4] = small, out[5] = tally.mass * 2, out[6] = guarded;

    omp_set_num_threads(4);
#pragma omp parallel for
    for (int i = 0; i < n; i++)
        partial[omp_get_thread_num()] += x[i];
    out[7] = partial[0] + partial[1] + partial[2] + partial[3];

#pragma omp parallel sections
    {
        out[8] = 1;
#pragma omp section
        out[9] = 2;
    }

#pragma omp parallel
#pragma omp single
    {
        for (int i = 0; i < 4; i++) {
#pragma omp task
            out[10 + i] = i * i;
        }
#pragma omp taskwait
#pragma omp taskloop grainsize(8)
        for (int i = 0; i < n; i++)
            y[0][i] = x[i] + out[13];
    }

#pragma omp parallel for reduction(inscan, + : prefix)
    for (int i = 0; i < n; i++) {
        prefix += x[i];
#pragma omp scan inclusive(prefix)
        y[1][i] = prefix;
    }

    peak top = {0, 0};
#pragma omp parallel for reduction(higher : top)
    for (int i = 0; i < n; i++)
        if (x[i] * n + i > top.value)
            top = (peak){x[i] * n + i, i};
    out[14] = top.index;

#pragma omp parallel
    {
        int factor;
#pragma omp single copyprivate(factor)
        factor = x[0];
#pragma omp for
        for (int i = 0; i < n; i++)
            y[2][i] = factor * i;
    }
}
