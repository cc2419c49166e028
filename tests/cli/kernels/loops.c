static float dot(int n, const float a[n], const float b[n])
{
    float sum = 0;
    for (int i = 0; i < n; i++)
        sum += a[i] * b[i];
    return sum;
}

static void layer(int n, const float w[n][n], const float x[n], float y[n])
{
    #pragma omp parallel for
    for (int r = 0; r < n; r++)
        y[r] = dot(n, w[r], x);
}

void layers(int n, const float w[n][n], const float x[n], float y[n])
{
    float hidden[n];
    layer(n, w, x, hidden);
    layer(n, w, hidden, y);
}

/* In order, every 1 is lost against 2^24; the separate partial sums that the reduction allows keep them. */
float ill_conditioned(int n)
{
    float sum = 0;
    #pragma omp parallel for simd reduction(+:sum)
    for (int i = 0; i < n; i++)
        sum += i ? 1.0f : 16777216.0f;
    return sum;
}

/* Fails on its second call unless the array is restored. */
int count_down(int n, int left[n])
{
    int share = 0;
    for (int i = 0; i < n; i++)
        share += 100 / left[i]--;
    return share;
}

int fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

/* Gives zeros, unless -ffast-math cancels the two constants. */
void absorb(int n, const float x[n], float y[n])
{
    #pragma omp parallel for
    for (int i = 0; i < n; i++)
        y[i] = (x[i] + 1e20f) - 1e20f;
}
