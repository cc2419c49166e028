// A team of one takes the iterations in order, so they may depend on each other.
// call: chains
// args: n:i32=100003 gap:i32=1 a:u32[100003] b:u32[100004] c:u32[100003]
// args: n:i32=1000 gap:i32=1000 a:u32[1000] b:u32[2000] c:u32[1000]
#ifdef _OPENMP
#include <omp.h>
#else
#define omp_set_num_threads(n) (void)0
#endif

void chains(int n, int gap, unsigned a[n], unsigned b[n + gap], unsigned c[n])
{
    #pragma omp parallel for num_threads(1)
    for (int i = 1; i < n; i++)
        a[i] += 3 * a[i - 1];

    #pragma omp parallel for num_threads(gap >= n ? 4 : 1)
    for (int i = 0; i < n; i++)
        b[i + gap] += 5 * b[i];

    omp_set_num_threads(1);
    #pragma omp parallel for
    for (int i = 1; i < n; i++)
        c[i] += 7 * c[i - 1];
}
