// One thread of a region divides by zero, while the others go on to a barrier.
// call: spread_out
// args: n:i32=300 x:i32[300]=0..1,permutation y:i32[300]
// expect: error fault_in_region.c:13
#include <omp.h>

void spread_out(int n, const int x[n], int y[n])
{
    #pragma omp parallel
    {
        int me = omp_get_thread_num(), team = omp_get_num_threads();
        for (int i = me; i < n; i += team)
            y[i] = 1000 / (x[i] - 7);
        #pragma omp barrier
        for (int i = me; i < n; i += team)
            y[i]++;
    }
}
