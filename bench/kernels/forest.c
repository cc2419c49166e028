// Trading: a forest of decision trees, whose subscripts all come from the data.
// call: forest
// args: n:i32=64 trees:i32=500 feature:i32[500,255]=0..31 threshold:f32[500,255] leaf:f32[500,256] x:f32[64,32] y:f32[64]
// bind: trees,feature,threshold,leaf
// tolerance: 1e-3
void forest(int n, int trees, const int feature[][255], const float threshold[][255], const float leaf[][256], const float x[][32], float *y)
{
    #pragma omp parallel for
    for (int r = 0; r < n; r++) {
        float sum = 0;
        for (int t = 0; t < trees; t++) {
            int node = 0;
            while (node < 255)
                node = 2 * node + 1 + (x[r][feature[t][node]] > threshold[t][node]);
            sum += leaf[t][node - 255];
        }
        y[r] = sum;
    }
}
