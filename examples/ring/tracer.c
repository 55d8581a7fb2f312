/* An MPI profiler to preload: counts a rank's messages, and saves the counts to TRACE_FILE. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int sends, receives;

int MPI_Send(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    sends++;
    return PMPI_Send(data, count, type, to, tag, comm);
}

int MPI_Recv(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
             MPI_Status *status) {
    receives++;
    return PMPI_Recv(data, count, type, from, tag, comm, status);
}

int MPI_Finalize(void) {
    int rank, size;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    const char *path = getenv("TRACE_FILE");
    FILE *file = path ? fopen(path, "w") : NULL;
    if (file) {
        fprintf(file, "{\"rank\": %d, \"size\": %d, \"sends\": %d, \"receives\": %d}\n", rank, size,
                sends, receives);
        if (fclose(file) == 0) {
            puts("Finalization complete");
        }
    }
    return PMPI_Finalize();
}
