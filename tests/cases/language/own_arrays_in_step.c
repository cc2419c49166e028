// Iterations with arrays of their own, in the forms that can go in step and in some that cannot.
// call: own_arrays
// args: n:i32=531 steps:i32=40 x:i32[531,5]=0..999 y:i32[4,531]
// args: n:i32=3 steps:i32=1 x:i32[3,5]=0..999 y:i32[4,3]
// args: n:i32=64 steps:i32=0 x:i32[64,5]=0..999 y:i32[4,64]
// bind: steps
#include <string.h>

static unsigned stir(unsigned *row, int count, unsigned carry)
{
    for (int k = 0; k < count; k++)
        carry = row[k] = row[k] * 5 + (carry >> 3);
    return carry;
}

void own_arrays(int n, int steps, const int x[n][5], int y[4][n])
{
#pragma omp parallel for
    for (int i = n - 1; i >= 0; i--) {
        unsigned table[3][11], carry = i;
        unsigned char small[13];
        for (int k = 0; k < 33; k++)
            table[k / 11][k % 11] = k + i;
        for (int k = 0; k < 13; k++)
            small[k] = k * i;
        for (int s = 0; s < steps; s++) {
            long wide[8];
            for (int k = 0; k < 8; k++)
                wide[k] = (long)carry * k + x[i][s % 5];
            carry = stir(table[s % 3], 11, carry + wide[s % 8]);
            if (carry & 4)
                small[s % 13] += carry;
        }
        y[0][i] = (carry + small[steps % 13] + table[1][4]) >> 1;
    }

    /* A subscript that differs between iterations. */
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
        unsigned seen[16] = {0}, carry = x[i][0];
        for (int s = 0; s < steps; s++)
            carry = carry * 3 + seen[carry & 15]++ + s;
        y[1][i] = carry >> 1;
    }

    /* One array, read at two widths. */
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
        unsigned words[12], carry = x[i][1];
        for (int k = 0; k < 12; k++)
            words[k] = carry += k;
        for (int s = 0; s < steps; s++)
            carry = stir(words, 12, carry) + ((unsigned char *)words)[s % 48];
        y[2][i] = carry >> 1;
    }

    /* An array that is too large for the stack. */
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
        unsigned large[5000], near[12], carry = x[i][2];
        memset(near, 0, sizeof near);
        for (int s = 0; s < steps; s++)
            large[s * 100] = carry = stir(near, 12, carry + s);
        for (int s = 0; s < steps; s++)
            carry = carry * 7 + large[s * 100];
        y[3][i] = carry >> 1;
    }
}
