// schedule(static) gives each thread one stretch, in thread order, and the same one in every loop of that length.
// call: prefix_sums
// args: n:i32=300 x:i32[300] y:i32[300] z:i32[300]
#ifdef _OPENMP
#include <omp.h>
#else
#define omp_get_max_threads() 1
#define omp_get_thread_num() 0
#endif

void prefix_sums(int n, const int x[n], int y[n], int z[n])
{
    int totals[omp_get_max_threads()];
    #pragma omp parallel
    {
        int sum = 0;
        #pragma omp for schedule(static)
        for (int i = 0; i < n; i++) {
            for (int j = 0; j <= i; j++)
                sum += x[j] & 1;
            y[i] = sum;
        }
        totals[omp_get_thread_num()] = sum;
        #pragma omp barrier
        int before = 0;
        for (int t = 0; t < omp_get_thread_num(); t++)
            before += totals[t];
        #pragma omp for schedule(static)
        for (int i = 0; i < n; i++)
            z[i] = y[i] += before;
    }
}
