// A loop with a step that stops before its first turn writes nothing, so the array keeps what it held.
// call: fill_pairs
// args: n:i32=0 y:i32[8]
// args: n:i32=6 y:i32[8]
void fill_pairs(int n, int *y)
{
    #pragma omp parallel for
    for (int i = 0; i < n; i += 2) {
        y[i] = 1;
        y[i + 1] = 2;
    }
}
