// A reduction's section of a bare pointer goes further than any access in the loop.
// call: low_bins
// args: n:i32=30011 x:i32[30011] bins:i32[8]
// args: n:i32=3 x:i32[3] bins:i32[8]
void low_bins(int n, const int *x, int *bins)
{
    #pragma omp parallel for reduction(+ : bins[0:8])
    for (int i = 0; i < n; i++)
        bins[1] += x[i];
}
