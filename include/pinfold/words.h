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
  PINFOLD_ALL_WORDS = 31
};

#define PINFOLD_GOOD_WORDS "cpu, gpu, nic, mem, omp, all and off"
#define PINFOLD_WORDS_VARIABLE "SLURM_PINFOLD"

struct pinfold_words {
  unsigned set;    /* of pinfold_word */
  const char* bad; /* the first that is no word, if `bad_size` is not 0; the rest are still read */
  size_t bad_size;
};

/* A list such as "cpu,omp", in any case. "off" takes back the words before it. */
static inline struct pinfold_words pinfold_read_words(const char* list) {
  static const struct {
    const char* name;
    unsigned adds;
  } known[] = {{"cpu", PINFOLD_WORD_CPU},
               {"gpu", PINFOLD_WORD_GPU},
               {"nic", PINFOLD_WORD_NIC},
               {"mem", PINFOLD_WORD_MEM},
               {"omp", PINFOLD_WORD_OMP},
               {"all", PINFOLD_ALL_WORDS},
               {"off", 0}};
  const size_t count = sizeof known / sizeof *known;
  const char* const separators = ", \t";
  struct pinfold_words words = {0, list, 0};
  for (list += strspn(list, separators); *list != '\0'; list += strspn(list, separators)) {
    const size_t size = strcspn(list, separators);
    size_t at = 0;
    while (at < count && (size != strlen(known[at].name) || strncasecmp(list, known[at].name, size) != 0))
      at++;
    if (at < count) {
      words.set = known[at].adds == 0 ? 0 : words.set | known[at].adds;
    } else if (words.bad_size == 0) {
      words.bad = list;
      words.bad_size = size;
    }
    list += size;
  }
  return words;
}
