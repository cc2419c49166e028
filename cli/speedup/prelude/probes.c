/* The yardsticks of `hotloop speedup`. They are built as the traced baseline is. */

/* Each step needs the last, so a thread's time follows its clock and little else. */
void chain(int threads, int steps, unsigned long out[threads])
{
#pragma omp parallel for
    for (int t = 0; t < threads; t++) {
        unsigned long value = t;
        for (int s = 0; s < steps; s++)
            value = (value ^ value >> 29) * 0xd1b54a32d192ed03u + 1;
        out[t] = value;
    }
}

void stream(long n, const float x[n], float y[n])
{
#pragma omp parallel for
    for (long i = 0; i < n; i++)
        y[i] = x[i] + 1;
}

void version(unsigned char text[128])
{
#ifdef __clang__
    static const char name[128] = __VERSION__;
#else
    static const char name[128] = "gcc " __VERSION__;
#endif
    for (int i = 0; i < 128; i++)
        text[i] = name[i];
}
