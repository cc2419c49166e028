// A reduced bool, and each thread's copy of it, is only ever true or false.
// call: flags -> i32
// args: n:i32=1000 x:i32[1000]=1..3
#include <stdbool.h>

int flags(int n, const int x[n])
{
    bool sum = false, all = true, least = true, parity = false, product = true;
    #pragma omp parallel for reduction(+:sum) reduction(&:all) reduction(min:least) reduction(^:parity) \
        reduction(*:product)
    for (int i = 0; i < n; i++) {
        sum += x[i];
        all &= 2;
        least = x[i] < least ? x[i] : least;
        parity ^= x[i] & 1;
        product *= x[i];
    }
    return sum + 10 * all + 100 * least + 1000 * parity + 10000 * product;
}
