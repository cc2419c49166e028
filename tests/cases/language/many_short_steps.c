// Tens of thousands of parallel loops in a row each see all that the one before wrote.
// call: churn
// args: n:i32=16 steps:i32=2100 x:u32[16]=0..4294967295
// bind: n
// calls: 4
static void step(int n, const unsigned from[n], unsigned to[n])
{
    #pragma omp parallel for
    for (int i = 0; i < n; i++) {
        unsigned sum = i;
        #pragma omp simd reduction(+:sum)
        for (unsigned k = 0; k < 2048; k++)
            sum += (from[k % n] >> (k & 7)) * (2 * k + i);
        to[i] = sum;
    }
}

void churn(int n, int steps, unsigned x[n])
{
    unsigned other[n];
    for (int t = 0; t < steps; t++) {
        step(n, x, other);
        step(n, other, x);
    }
}
