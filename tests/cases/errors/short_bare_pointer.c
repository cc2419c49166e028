// A bare pointer that is too short is refused at the line that would go past its end.
// call: differences
// args: n:i32=100 x:i32[100] y:i32[100]
// expect: error short_bare_pointer.c:10
void differences(int n, const int *x, int *y)
{
    #pragma omp parallel for
    for (int i = 0; i < n; i++) {
        int here = x[i];
        y[i] = x[i + 1] - here;
    }
}
