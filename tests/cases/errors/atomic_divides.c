// A divisor that an atomic update reads is checked like any other.
// call: invert
// args: n:i32=100 c:i32[100]=0..0
// expect: error atomic_divides.c:10
void invert(int n, int c[n])
{
    #pragma omp parallel for
    for (int i = 0; i < n; i++) {
        #pragma omp atomic
        c[i] = 100 / c[i];
    }
}
