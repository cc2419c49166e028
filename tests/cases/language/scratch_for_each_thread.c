// A bare pointer that is indexed by thread number is used as far as the team is large.
// call: total -> i32
// args: n:i32=1000 x:i32[1000] scratch:i32[1024]=0..0
#ifdef _OPENMP
#include <omp.h>
#else
#define omp_get_thread_num() 0
#endif

int total(int n, const int *x, int *scratch)
{
    int sum = 0;
    #pragma omp parallel
    {
        const int me = omp_get_thread_num();
        #pragma omp for
        for (int i = 0; i < n; i++)
            scratch[me] += x[i];
        #pragma omp atomic
        sum += scratch[me];
        scratch[me] = 0;
    }
    return sum;
}
