// What is computed from an index after its loop keeps that value when the index is used again.
// call: rows
// args: n:i32=600 m:i32=20 x:f32[600] y:f32[600]
void rows(int n, int m, const float x[n], float y[n])
{
    #pragma omp parallel for
    for (int i = 0; i < n; i++) {
        float value = x[i];
        int k;
        for (k = 0; k < m; k++)
            value = value * 0.5f + 1;
        const int mark = i + k;
        for (k = 0; k < m / 2; k++)
            value = value * 0.25f + mark;
        y[i] = value;
    }
}
