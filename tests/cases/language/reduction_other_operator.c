// A thread may do as it likes with its copy of a reduced variable before the copies are combined.
// call: product_once -> f64
// args: n:i32=200 x:f64[200]=0.9..1.1
#ifdef _OPENMP
#include <omp.h>
#else
#define omp_get_thread_num() 0
#endif

double product_once(int n, const double x[n])
{
    double total = 0;
    #pragma omp parallel reduction(+:total)
    if (omp_get_thread_num() == 0) {
        total = 1;
        for (int i = 0; i < n; i++)
            total *= x[i];
    }
    return total;
}
