// A mask that is huge as a 64-bit unsigned number does not shorten a bare pointer's reach.
// call: round_down
// args: n:u64=1003 x:i32[1003] y:i32[1003]
void round_down(unsigned long n, const int *x, int *y)
{
    #pragma omp parallel for
    for (unsigned long i = 0; i < n; i++)
        y[i] = x[i & ~3];
}
