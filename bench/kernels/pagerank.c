// Graphs: twenty power iterations over a sparse matrix in compressed rows.
// call: pagerank
// args: n:i32=20000 row:i32[20001]=0..400000,sorted column:i32[400000]=0..19999 weight:f32[400000]=0..0.05 rank:f32[20000]=0..1
// bind: n,row,column,weight
void pagerank(int n, const int *row, const int *column, const float *weight, float *rank)
{
    float next[n];
    for (int step = 0; step < 20; step++) {
        #pragma omp parallel for schedule(dynamic, 64)
        for (int i = 0; i < n; i++) {
            float sum = 0;
            for (int e = row[i]; e < row[i + 1]; e++)
                sum += weight[e] * rank[column[e]];
            next[i] = 0.15f + 0.85f * sum;
        }
        #pragma omp parallel for
        for (int i = 0; i < n; i++)
            rank[i] = next[i];
    }
}
