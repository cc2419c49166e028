// What must outlast a launch: the place in nested loops and branches, swapped pointers, and each thread's own values.
// call: wander -> i64
// args: n:i32=45 rounds:i32=5 x:i32[45]=0..9
// args: n:i32=9 rounds:i32=0 x:i32[9]=0..9
long wander(int n, int rounds, int x[n])
{
    int spare[n], *from = x, *to = spare;
    long total = 0;
    for (int round = rounds; round > 0; round--) {
        for (short inner = 0; inner <= round % 3; inner++) {
            #pragma omp parallel for
            for (int i = 0; i < n; i++)
                to[i] = (from[i] + from[(i + round + inner) % n]) % 10;
            int *was = from;
            from = to;
            to = was;
            if (from[0] == 3)
                break;
        }
        if (from[1] % 2) {
            #pragma omp parallel for reduction(+:total)
            for (int i = 0; i < n; i++)
                total += from[i] * round;
        } else if (from[2] % 2) {
            continue;
        } else {
            #pragma omp parallel for reduction(^:total)
            for (int i = 0; i < n; i++)
                total ^= from[i] << i % 8;
        }
        total += round;
    }

    #pragma omp parallel reduction(+:total)
    {
        int seen[2] = {0, 0};
        long own = 0;
        for (int pass = 0; pass < 2; pass++) {
            #pragma omp for
            for (int i = 0; i < n; i++) {
                seen[from[i] % 2]++;
                own += from[i] += pass;
            }
        }
        total += own + 1000 * seen[0];
    }
    return total;
}
