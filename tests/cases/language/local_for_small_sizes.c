// A local array that only small sizes declare takes no memory for large ones.
// call: fold -> i32
// args: n:i32=20 x:i32[20]
// args: n:i32=2000000 x:i32[2000000]
int fold(int n, const int x[n])
{
    if (n > 32)
        return x[n - 1];
    int table[n][n], sum = 0;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            table[i][j] = x[i] - 2 * x[j];
    for (int i = 0; i < n; i++)
        sum += table[i][x[i] % n];
    return sum;
}
