// Heavy loops write through bare pointers, and through one that swaps between two small arrays.
// call: layers
// args: n:i32=96 count:i32=5 x:u32[96]=0..4294967295 y:u32[96]
// args: n:i32=96 count:i32=0 x:u32[96]=0..4294967295 y:u32[96]
// bind: n
// calls: 3
void layers(int n, int count, const unsigned *x, unsigned *y)
{
    unsigned first[n], second[n], *in = first, *out = second;
    for (int i = 0; i < n; i++)
        in[i] = x[i];
    for (int layer = 0; layer < count; layer++) {
        #pragma omp parallel for
        for (int i = 0; i < n; i++) {
            unsigned sum = layer;
            #pragma omp simd reduction(+:sum)
            for (unsigned k = 0; k < 2000; k++)
                sum += in[k % n] * (2 * k + i) >> 1;
            out[i] = sum;
        }
        unsigned *swap = in;
        in = out;
        out = swap;
    }
    for (int i = 0; i < n; i++)
        y[i] = in[i];
}
