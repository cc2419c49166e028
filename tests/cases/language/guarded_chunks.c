// Tests of the arguments decide whether the loop runs at all.
// call: blend -> i32
// args: n:i32=20011 mode:i32=1 x:i32[20011] y:i32[20011]
// args: n:i32=20011 mode:i32=0 x:i32[20011] y:i32[20011]
// args: n:i32=20011 mode:i32=7 x:i32[20011] y:i32[20011]
// args: n:i32=20011 mode:i32=2 x:i32[20011] y:i32[20011]
// args: n:i32=3 mode:i32=1 x:i32[3] y:i32[3]
// expect: chunks
int blend(int n, int mode, const int x[n], int y[n])
{
    if (n < 4 || mode > 5)
        return -1;
    int sum = 0;
    if (mode) {
        if (mode == 2)
            return -2;
        #pragma omp parallel for reduction(+:sum)
        for (int i = 0; i < n; i++) {
            y[i] = x[i] * mode;
            sum += x[i];
        }
    }
    return sum;
}
