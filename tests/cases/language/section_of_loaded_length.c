// A reduced section may have a length that is only known once the function runs.
// call: count
// args: n:i32=1000 x:i32[1000] bins:i32[128]
void count(int n, const int x[n], int bins[128])
{
    int used = 1;
    for (int i = 0; i < n; i++)
        used = x[i] >= used ? x[i] + 1 : used;
    #pragma omp parallel for reduction(+:bins[:used])
    for (int i = 0; i < n; i++)
        bins[x[i]]++;
}
