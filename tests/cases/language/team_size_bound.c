// A team is no larger than num_threads says, even where that is not a constant.
// call: within
// args: n:i32=200000 most:i32=1 y:i32[200000]
// args: n:i32=200000 most:i32=3 y:i32[200000]
#ifdef _OPENMP
#include <omp.h>
#else
#define omp_get_num_threads() 1
#endif

void within(int n, int most, int y[n])
{
    #pragma omp parallel for num_threads(most)
    for (int i = 0; i < n; i++)
        y[i] = omp_get_num_threads() <= most;
}
