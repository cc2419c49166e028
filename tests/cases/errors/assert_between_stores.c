// No thread goes past a failed assertion to the accesses that it guards, though only one runs the stores around it.
// call: scatter
// args: n:i32=1000 at:i64=100000000000 marks:i32[2] y:i32[1000]
// expect: error assert_between_stores.c:10
#include <assert.h>

void scatter(int n, long at, int marks[2], int y[n])
{
    marks[0] = 1;
    assert(at >= 0 && at <= n - 500);
    marks[1] = 2;
    #pragma omp parallel for
    for (int i = 0; i < 500; i++)
        y[at + i] = i;
}
