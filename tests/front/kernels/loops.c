// Loops that only look as if they count keep C's meaning, and those that count leave their variable where C does.
// call: loops
// args: n:i32=37 step:i32=3 x:i32[37]=0..9 y:i64[24]
// args: n:i32=1 step:i32=5 x:i32[1]=0..9 y:i64[24]
#include <stddef.h>

static int smaller(int a, int b)
{
    if (a < b)
        return a;
    return b;
}

static int shrinking(int *budget)
{
    return --*budget;
}

void loops(int n, int step, int x[n], long y[24])
{
    int i, j, limit = n, back = -step, budget = 20;
    for (i = 0; i < 24; i++)
        y[i] = 0;
    for (i = 0; i < limit; i++)
        limit -= x[i] & 1;
    y[0] = i * 100 + limit;
    for (i = 0; i < n; i++)
        i += x[i] % 3, y[1] += i;
    for (i = 0, j = n - 1; i < j; i++, j--)
        y[2] += x[i] * x[j];
    for (i = 0, j = 0; i < n; i++, j += i)
        y[3] += j;
    for (i = 0, j = 0; i < n; j += i, i += step) {
        if (x[i] > 6)
            continue;
        y[4] += j;
    }
    y[5] = i;
    for (i = 0; i < n && x[i] != 7; i++)
        continue;
    y[6] = i;
    for (unsigned u = n - 1; u < (unsigned)n; u--)
        y[7] = y[7] * 3 % 1001 + x[u];
    for (size_t k = n - 1; k < (size_t)n; k += back)
        y[8] += x[k];
    for (i = 5; i < 100; i += back) {
        if (i < -20)
            break;
        y[9] += i;
    }
    for (i = n; i-- > 0;)
        y[10] += i * x[i];
    for (i = 0; i < n; i += 8)
        for (j = i; j < smaller(i + 8, n); j++)
            y[11] += x[j] * (j - i);
    for (i = 0; i < shrinking(&budget); i++)
        y[12] += budget;
    for (unsigned char c = 250; c != 4; c++)
        y[13] += c;
    for (unsigned u = 4294967290u; u != 3; u++)
        y[14]++;
    for (i = 1, j = 1; i < 500; i += j, j *= 2)
        y[15] += i;
    for (const int *p = x, *end = x + n; p != end; p++)
        y[16] += *p;
    y[17] = 3;
    for (i = 0; i < y[17]; i++)
        y[17] += i < 4;
    for (float f = 0; f < 2; f += 0.25f)
        y[18]++;
    for (i = 0; i < 7.5; i++)
        y[19]++;
    for (i = n; i < 0; i++)
        y[20] = -1;
    y[20] += i;
    i = 2;
    for (; i <= n; i = 2 + i)
        y[21] += i;
    for (i = -3; i < 5u; i++)
        y[22]++;
    do {
        if (n > 3)
            break;
        y[23] = 9;
    } while (0);
}
