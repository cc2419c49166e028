// A region that is written for exactly four threads does all four parts, whatever the route.
// call: quarters -> i64
// args: n:i32=1001 x:i32[1001]
#ifdef _OPENMP
#include <omp.h>
#define PARTS 4
#else
#define omp_get_thread_num() 0
#define PARTS 1
#endif

long quarters(int n, int x[n])
{
    long total = 0;
    int most = 0;
    #pragma omp parallel num_threads(PARTS) reduction(+:total)
    {
        const int me = omp_get_thread_num();
        int sum = 0, best = 0;
        for (int i = n * me / PARTS; i < n * (me + 1) / PARTS; i++) {
            sum += x[i] *= 3;
            best = x[i] > best ? x[i] : best;
        }
        total = sum;
        #pragma omp critical
        most = best > most ? best : most;
    }
    return total * 1000 + most;
}
