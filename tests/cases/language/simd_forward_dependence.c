// `simd` keeps the order of a read before a later iteration's write, so a delay line may be shifted in place.
// call: shift
// args: n:i32=3000 by:i32=3 line:i32[3000] other:i32[3000]
void shift(int n, int by, int line[n], int other[n])
{
    #pragma omp simd
    for (int i = 0; i < n - 1; i++)
        line[i] = line[i + 1] + 1;
    #pragma omp simd
    for (int i = 0; i < n - by; i++)
        other[i] = other[i + by] + 1;
}
