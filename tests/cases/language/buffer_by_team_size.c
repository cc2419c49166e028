// A local array that is sized by omp_get_max_threads() has room for a team of any size.
// call: double_in_chunks
// args: n:i32=100003 x:i32[100003]
#ifdef _OPENMP
#include <omp.h>
#else
#define omp_get_thread_num() 0
#define omp_get_max_threads() 1
#endif
void double_in_chunks(int n, int x[n])
{
    const int chunk = (n + omp_get_max_threads() - 1) / omp_get_max_threads();
    #pragma omp parallel
    {
        int buffer[chunk];
        const int start = omp_get_thread_num() * chunk;
        for (int i = 0; i < chunk && start + i < n; i++)
            buffer[i] = x[start + i];
        for (int i = 0; i < chunk && start + i < n; i++)
            x[start + i] = buffer[i] * 2;
    }
}
