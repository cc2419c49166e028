// A test for NaNs may decide where a loop stores.
// call: keep_numbers
// args: n:i32=300 x:f32[300]=-1..1,special y:f32[300]
void keep_numbers(int n, const float x[n], float y[n])
{
    for (int i = 0; i < n; i++) {
        const float re = x[i], im = 2 * x[i];
        int keep = 1;
        if ((re != re) & (im != im))
            keep = 0;
        if (keep)
            y[i] = 5;
    }
}
