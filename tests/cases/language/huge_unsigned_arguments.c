// A 64-bit unsigned argument with its top bit set is large, not negative, when it decides how far a pointer is read.
// call: scramble -> u64
// args: n:u64=50 seed:u64=16045690984503098046 most:u64=18446744073709551615 x:u64[50] y:u64[50] z:u64[50]
#include <stddef.h>
#include <stdint.h>

uint64_t scramble(size_t n, uint64_t seed, size_t most, const uint64_t *x, const uint64_t *y, const uint64_t *z)
{
    uint64_t sum = 0;
    if (seed != 0)
        for (size_t i = 0; i < n; i++)
            sum += x[i] ^ seed;
    for (size_t i = 0; i < most; i++) {
        sum += y[i];
        if (sum && i + 1 == n)
            break;
    }
    return sum + z[most > n ? 40 : 0];
}
