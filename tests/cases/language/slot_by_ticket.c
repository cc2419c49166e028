// A thread that draws a ticket has a slot of its own, which its iterations of a shared loop update in turn.
// call: total -> i32
// args: n:i32=20000 x:i32[20000]
#ifdef _OPENMP
#include <omp.h>
#else
#define omp_get_max_threads() 1
#endif

int total(int n, const int x[n])
{
    int partial[omp_get_max_threads()], drawn = 0, sum = 0;
    #pragma omp parallel
    {
        int mine;
        #pragma omp atomic capture
        mine = drawn++;
        partial[mine] = 0;
        #pragma omp for
        for (int i = 0; i < n; i++)
            partial[mine] += x[i];
    }
    for (int t = 0; t < drawn; t++)
        sum += partial[t];
    return sum;
}
