/* The options of --pinfold. The SPANK plugin checks them at submission, and the node checks them again. */
#pragma once

#include <stdbool.h>
#include <string.h>
#include <strings.h>

/* Each names something that pinfold sets for a task. */
enum pinfold_option {
  PINFOLD_OPTION_CPU = 1,
  PINFOLD_OPTION_GPU = 2,
  PINFOLD_OPTION_NIC = 4,
  PINFOLD_OPTION_MEM = 8,
  PINFOLD_OPTION_OMP = 16,
  PINFOLD_ALL_OPTIONS = 31,
  /* `all` has none of these. The last two say that `nic` or `omp` was given by name, and then pinfold also
   * sets variables that could harm a program which does not expect them. */
  PINFOLD_OPTION_OMP_BIND = 32,
  PINFOLD_NIC_BY_NAME = 64,
  PINFOLD_OMP_BY_NAME = 128
};

#define PINFOLD_GOOD_OPTIONS "cpu, gpu, nic, mem, omp, omp-bind, all and off"
#define PINFOLD_OPTIONS_VARIABLE "SLURM_PINFOLD"
/* In a task: NAME=VALUE;... for the variables that pinfold has set, which are then not the user's choice. */
#define PINFOLD_SET_VARIABLE "SLURM_PINFOLD_SET"

struct pinfold_options {
  unsigned set;    /* of pinfold_option */
  unsigned listed; /* those of `set` that the list itself gave, and not the default */
  const char* bad; /* the first unknown option, if `bad_size` is not 0; the rest are still read */
  size_t bad_size;
};

static const struct {
  const char* name;
  unsigned bits;
} kPinfoldOptions[] = {{"cpu", PINFOLD_OPTION_CPU},
                       {"gpu", PINFOLD_OPTION_GPU},
                       {"nic", PINFOLD_OPTION_NIC | PINFOLD_NIC_BY_NAME},
                       {"mem", PINFOLD_OPTION_MEM},
                       {"omp", PINFOLD_OPTION_OMP | PINFOLD_OMP_BY_NAME},
                       {"omp-bind", PINFOLD_OPTION_OMP_BIND}};

static inline bool pinfold_spells(const char* text, size_t size, const char* name) {
  return size == strlen(name) && strncasecmp(text, name, size) == 0;
}

/* The bits of the option with this name: 0 for "off", and -1 for an unknown name. */
static inline int pinfold_option_bits(const char* name, size_t size, unsigned all) {
  const size_t count = sizeof kPinfoldOptions / sizeof *kPinfoldOptions;
  for (size_t at = 0; at < count; at++) { /* NOLINT(modernize-loop-convert): this is C too */
    if (pinfold_spells(name, size, kPinfoldOptions[at].name)) return (int)kPinfoldOptions[at].bits;
  }
  if (pinfold_spells(name, size, "all")) return (int)all;
  return pinfold_spells(name, size, "off") ? 0 : -1;
}

/* A list such as "cpu,omp", in any case. "-mem" takes back one option, and "off" all before it. A list that
 * starts with + or - changes `sites_default`, and any other replaces it. */
static inline struct pinfold_options pinfold_read_list(const char* list, unsigned sites_default,
                                                       unsigned all) {
  const char* const separators = ", \t";
  list += strspn(list, separators);
  struct pinfold_options options = {*list == '+' || *list == '-' ? sites_default : 0, 0, list, 0};
  for (; *list != '\0'; list += strspn(list, separators)) {
    const size_t size = strcspn(list, separators);
    const size_t sign = *list == '+' || *list == '-' ? 1 : 0;
    const int bits = pinfold_option_bits(list + sign, size - sign, *list == '-' ? 0xffU : all);
    if (bits == 0 && sign == 0) {
      options.set = 0;
    } else if (bits > 0 && *list == '-') {
      options.set &= ~(unsigned)bits;
    } else if (bits > 0) {
      options.set |= (unsigned)bits;
      options.listed |= (unsigned)bits;
    } else if (options.bad_size == 0) {
      options.bad = list;
      options.bad_size = size;
    }
    options.listed &= options.set;
    list += size;
  }
  return options;
}

static inline struct pinfold_options pinfold_read_options(const char* list, unsigned sites_default) {
  return pinfold_read_list(list, sites_default, PINFOLD_ALL_OPTIONS);
}

/* In a site's default=, `all` means only cpu and mem, since the rest can break common programs. Many expect
 * to see all GPUs, or start workers that would each inherit the task's thread count. And naming a NIC hides
 * TCP from UCX, which a container without RDMA libraries needs. */
static inline struct pinfold_options pinfold_read_default(const char* list) {
  return pinfold_read_list(list, 0, PINFOLD_OPTION_CPU | PINFOLD_OPTION_MEM);
}
