// Heavy loops pass small arrays to one another: locals, state and an in-out argument, whole and in part, with
// reductions, conditional stores and short serial work between them.
// call: relay -> u32
// args: n:i32=203 few:i32=3 work:i32=1500 state:u32[2,203]=0..4294967295 x:u32[203]=0..4294967295 pairs:u16[203,2] y:u32[203]
// args: n:i32=64 few:i32=40 work:i32=6000 state:u32[2,64]=0..4294967295 x:u32[64]=0..4294967295 pairs:u16[64,2] y:u32[64]
// bind: n,few,work,state
// calls: 4
static unsigned digest(int n, const unsigned *from, unsigned seed, int work)
{
    unsigned sum = 0;
    #pragma omp simd reduction(+:sum)
    for (unsigned k = 0; k < (unsigned)work; k++)
        sum += (from[k % n] ^ seed) * (2 * k + 1) >> 3;
    return sum;
}

unsigned relay(int n, int few, int work, unsigned state[2][n], const unsigned x[n], unsigned short pairs[n][2],
               unsigned y[n])
{
    unsigned a[n], b[n], total = 1;
    for (int i = 0; i < n; i++)
        a[i] = x[i] + state[0][i];
    for (int layer = 0; layer < 2; layer++) {
        #pragma omp parallel for reduction(^:total)
        for (int i = 0; i < n; i++) {
            b[i] = digest(n, a, i, work);
            if (b[i] & 1)
                state[layer][i] += b[i];
            total ^= b[i];
        }
        a[0] = total;
        #pragma omp parallel for
        for (int i = 1; i < few; i++)
            a[i] = digest(n, b, i, 20 * work);
    }
    #pragma omp parallel for
    for (int i = 0; i < n; i++) {
        y[i] = digest(n, a, state[1][n - 1 - i], work);
        pairs[i][i & 1] += y[i];
    }
    return total + y[n / 2];
}
