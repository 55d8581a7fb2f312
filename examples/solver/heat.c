// The steady temperature of a rod whose ends are held, by Jacobi's method.
// rod.in gives the number of cells and the temperatures of the two ends.
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <string.h>

enum { MOST_CELLS = 1000 };

// Returns the largest change.
static double sweep(double *rod, int cells) {
    double old[MOST_CELLS + 2], residual = 0;
    memcpy(old, rod, (cells + 2) * sizeof *rod);
    for (int cell = 1; cell <= cells; cell++) {
        rod[cell] = (old[cell - 1] + old[cell + 1]) / 2;
        residual = fmax(residual, fabs(rod[cell] - old[cell]));
    }
    return residual;
}

static int write_table(const double *rod, int cells) {
    FILE *table = fopen("temperature.csv", "w");
    if (!table) return 1;
    fputs("cell,temperature,flux,thread\n", table);
#pragma omp parallel for schedule(static, 1)
    for (int cell = 1; cell <= cells; cell++) {
        double flux = (rod[cell - 1] - rod[cell + 1]) / 2;
        fprintf(table, "%d,%.12g,%.12g,%d\n", cell, rod[cell], flux, omp_get_thread_num());
    }
    return fclose(table);
}

int main(void) {
    double rod[MOST_CELLS + 2] = {0}, right, residual;
    int cells, sweeps = 0;
    FILE *input = fopen("rod.in", "r");
    if (!input || fscanf(input, "%d %lf %lf", &cells, &rod[0], &right) != 3) return 2;
    if (cells < 1 || cells > MOST_CELLS) return 2;
    rod[cells + 1] = right;
    printf("read rod.in (%d cells)\n", cells);

    printf("solving with %d thread(s)\n", omp_get_max_threads());
    double start = omp_get_wtime();
    do {
        residual = sweep(rod, cells);
        if (++sweeps % 500 == 0) printf("sweep %d: residual %g\n", sweeps, residual);
    } while (residual > 1e-11);
    printf("converged after %d sweeps: residual %g\n", sweeps, residual);
    printf("%.4g updates/s\n", sweeps * cells / (omp_get_wtime() - start));

    if (write_table(rod, cells)) return 1;
    puts("wrote temperature.csv");
    return 0;
}
