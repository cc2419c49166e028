// Counting bits in loops whose last vector has two elements, which gcc 12 gets wrong on AVX-512.
// call: count
// args: n:i32=22 x:u64[22]=0..18446744073709551615 y:i32[22] z:i32[14]
// args: n:i32=1003 x:u64[1003]=0..18446744073709551615 y:i32[1003] z:i32[14]
// bind: n
void count(int n, const unsigned long x[n], int y[n], int z[14])
{
#pragma omp parallel for
    for (int i = 0; i < n; i++)
        y[i] = __builtin_popcountl(x[i]) + 100 * __builtin_popcount(i);
    for (short i = 1; i < 15; i++)
        z[i - 1] = __builtin_popcountll((unsigned char)i);
}
