// Pointers that may reach a private array, a table or an argument, which OpenCL keeps in different address spaces.
// call: mingle
// args: n:i32=37 x:i32[37,4] y:i32[37]
#include <stddef.h>

static const int primes[4] = {2, 3, 5, 7};

void mingle(int n, const int x[n][4], int y[n])
{
    #pragma omp parallel for
    for (int i = 0; i < n; i++) {
        int alone[4], chosen[4], stored[4], optional[4];
        for (int k = 0; k < 4; k++)
            alone[k] = chosen[k] = stored[k] = optional[k] = x[i][3 - k] + k;
        const int *one = x[i][0] % 3 == 0 ? chosen : x[i][0] % 3 == 1 ? primes : x[i];
        const int *list[2] = {stored, x[i]}, *maybe = x[i][1] % 2 ? optional : NULL;
        int sum = 0;
        for (const int *p = alone + x[i][2] % 4; p != alone + 4; p++)
            sum += *p * (int)(p - alone);
        y[i] = sum + one[i % 4] + list[x[i][3] % 2][i % 4] + (maybe ? maybe[i % 4] : -1);
    }
}
