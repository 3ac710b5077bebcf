/* An MPI and OpenMP program that says where it runs. Rank 0 prints a line for each rank, with the CPUs to
 * which OpenMP has bound each of its threads. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include <mpi.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_THREADS = 16, MOST_RANKS = 16 };

struct report {
  int threads;
  unsigned long masks[MOST_THREADS];
};

static unsigned long own_mask(void) {
  cpu_set_t cpus;
  unsigned long mask = 0;
  if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) abort();
  for (int cpu = 0; cpu < 64; cpu++) {
    if (CPU_ISSET(cpu, &cpus)) mask |= 1UL << cpu;
  }
  return mask;
}

int main(int count, char** arguments) {
  int rank = 0;
  int ranks = 0;
  struct report own = {0};
  struct report all[MOST_RANKS];
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  own.threads = omp_get_max_threads();
  if (ranks > MOST_RANKS || own.threads > MOST_THREADS) abort();
#pragma omp parallel
  own.masks[omp_get_thread_num()] = own_mask();

  MPI_Gather(&own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, 0, MPI_COMM_WORLD);
  for (int each = 0; rank == 0 && each < ranks; each++) {
    printf("task=%d ranks=%d threads=", each, ranks);
    for (int thread = 0; thread < all[each].threads; thread++)
      printf("%s%#lx", thread ? "+" : "", all[each].masks[thread]);
    printf("\n");
  }
  return MPI_Finalize();
}
