// Rows from malloc and an exit on failure, as older programs have them.
// call: layer_forward
// args: inputs:i32=200 units:i32=17 weights:f32[3400] in:f32[200] out:f32[17]
// expect: cpu
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static float squash(x)
float x;
{
    return 1.0 / (1.0 + exp(-x));
}

void layer_forward(int inputs, int units, float *weights, float *in, float *out)
{
    float **row = (float **)malloc((unsigned)inputs * sizeof(float *)), sum;
    int j, k;
    if (row == NULL) {
        printf("no memory for %d rows\n", inputs);
        exit(1);
    }
    for (k = 0; k < inputs; k++)
        row[k] = weights + k * units;
#pragma omp parallel for shared(row, in) private(k, sum)
    for (j = 0; j < units; j++) {
        for (sum = 0.0, k = 0; k < inputs; k++)
            sum += row[k][j] * in[k];
        out[j] = squash(sum);
    }
    free(row);
}
