// The same as bit_counts.c, from the original file.
// call: count
// args: n:i32=22 x:u64[22]=0..18446744073709551615 y:i32[22] z:i32[14]
// args: n:i32=1003 x:u64[1003]=0..18446744073709551615 y:i32[1003] z:i32[14]
// bind: n
// expect: cpu
static int depth(int n) { return n ? 1 + depth(n - 1) : 0; }

void count(int n, const unsigned long x[n], int y[n], int z[14])
{
#pragma omp parallel for
    for (int i = 0; i < n; i++)
        y[i] = __builtin_popcountl(x[i]) + 100 * __builtin_popcount(i);
    y[0] += depth(y[0]);
    for (short i = 1; i < 15; i++)
        z[i - 1] = __builtin_popcountll((unsigned char)i);
}
