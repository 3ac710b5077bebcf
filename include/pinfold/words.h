/* The words of --pinfold. The SPANK plugin reads them at submission, and the task plugin again on the node.
 */
#pragma once

#include <stdbool.h>
#include <string.h>
#include <strings.h>

/* Each names something that pinfold sets for a task. */
enum pinfold_word {
  PINFOLD_WORD_CPU = 1,
  PINFOLD_WORD_GPU = 2,
  PINFOLD_WORD_NIC = 4,
  PINFOLD_WORD_MEM = 8,
  PINFOLD_WORD_OMP = 16,
  PINFOLD_ALL_WORDS = 31,
  /* Not part of `all`. `nic` and `omp` by name also set what could harm a program that does not expect it. */
  PINFOLD_WORD_OMP_BIND = 32,
  PINFOLD_NIC_BY_NAME = 64,
  PINFOLD_OMP_BY_NAME = 128
};

#define PINFOLD_GOOD_WORDS "cpu, gpu, nic, mem, omp, omp-bind, all and off"
#define PINFOLD_WORDS_VARIABLE "SLURM_PINFOLD"
/* In a task: NAME=VALUE;... for the variables that pinfold has set, which are then not the user's choice. */
#define PINFOLD_SET_VARIABLE "SLURM_PINFOLD_SET"

struct pinfold_words {
  unsigned set;    /* of pinfold_word */
  unsigned listed; /* those of `set` that the list itself gave, and not the default */
  const char* bad; /* the first that is no word, if `bad_size` is not 0; the rest are still read */
  size_t bad_size;
};

/* What one word stands for; 0 for "off", and -1 for what is no word. */
static inline int pinfold_word_bits(const char* word, size_t size, unsigned all) {
  const struct {
    const char* name;
    unsigned bits;
  } known[] = {{"cpu", PINFOLD_WORD_CPU},
               {"gpu", PINFOLD_WORD_GPU},
               {"nic", PINFOLD_WORD_NIC | PINFOLD_NIC_BY_NAME},
               {"mem", PINFOLD_WORD_MEM},
               {"omp", PINFOLD_WORD_OMP | PINFOLD_OMP_BY_NAME},
               {"omp-bind", PINFOLD_WORD_OMP_BIND},
               {"all", all},
               {"off", 0}};
  const size_t count = sizeof known / sizeof *known;
  for (size_t at = 0; at < count; at++) { /* NOLINT(modernize-loop-convert): this is C too */
    if (size == strlen(known[at].name) && strncasecmp(word, known[at].name, size) == 0)
      return (int)known[at].bits;
  }
  return -1;
}

/* A list such as "cpu,omp", in any case. "-mem" takes back one word, and "off" all before it. A list that
 * starts with + or - changes `sites_default`, and any other replaces it. */
static inline struct pinfold_words pinfold_read_list(const char* list, unsigned sites_default, unsigned all) {
  const char* const separators = ", \t";
  list += strspn(list, separators);
  struct pinfold_words words = {*list == '+' || *list == '-' ? sites_default : 0, 0, list, 0};
  for (; *list != '\0'; list += strspn(list, separators)) {
    const size_t size = strcspn(list, separators);
    const size_t sign = *list == '+' || *list == '-' ? 1 : 0;
    const int bits = pinfold_word_bits(list + sign, size - sign, *list == '-' ? 0xffU : all);
    if (bits == 0 && sign == 0) {
      words.set = 0;
    } else if (bits > 0 && *list == '-') {
      words.set &= ~(unsigned)bits;
    } else if (bits > 0) {
      words.set |= (unsigned)bits;
      words.listed |= (unsigned)bits;
    } else if (words.bad_size == 0) {
      words.bad = list;
      words.bad_size = size;
    }
    words.listed &= words.set;
    list += size;
  }
  return words;
}

static inline struct pinfold_words pinfold_read_words(const char* list, unsigned sites_default) {
  return pinfold_read_list(list, sites_default, PINFOLD_ALL_WORDS);
}

/* Many programs expect all GPUs, or start workers that would each inherit the count of threads. Naming a NIC
 * hides TCP from UCX, which a container without RDMA libraries needs. */
static inline struct pinfold_words pinfold_read_default(const char* list) {
  return pinfold_read_list(list, 0, PINFOLD_WORD_CPU | PINFOLD_WORD_MEM);
}
