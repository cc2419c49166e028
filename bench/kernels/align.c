// Genomics: the best local alignment of each read with one probe, by Smith-Waterman. Bare pointers, macros and bytes.
// call: align
// args: reads:i32=2048 length:i32=100 probe:u8[64]=0..3 bases:u8[204800]=0..3 best:i32[2048]
// args: reads:i32=5 length:i32=13 probe:u8[64]=0..3 bases:u8[65]=0..3 best:i32[5]
// bind: length,probe
#define PROBE 64
#define GAP 2
#define MAX(a, b) ((a) > (b) ? (a) : (b))

void align(int reads, int length, unsigned char *probe, unsigned char *bases, int *best)
{
    int r, i, j;
#pragma omp parallel for private(i, j) schedule(dynamic, 16)
    for (r = 0; r < reads; r++) {
        unsigned char *read = bases + r * length;
        int above[PROBE + 1], top = 0;
        for (j = 0; j <= PROBE; j++)
            above[j] = 0;
        for (i = 0; i < length; i++) {
            int diagonal = 0, left = 0;
            for (j = 1; j <= PROBE; j++) {
                int score = diagonal + (read[i] == probe[j - 1] ? 2 : -1);
                score = MAX(score, above[j] - GAP);
                score = MAX(score, left - GAP);
                score = MAX(score, 0);
                diagonal = above[j];
                above[j] = left = score;
                top = MAX(top, score);
            }
        }
        best[r] = top;
    }
}
