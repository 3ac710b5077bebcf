/* How the two plugins find each other inside a Slurm daemon. Needs libc only. */
#pragma once

#include <link.h>
#include <string.h>

#define PINFOLD_COMMAND_LINE_SYMBOL "pinfold_spank_options"
#define PINFOLD_SETTINGS_SYMBOL "pinfold_spank_settings"

struct loaded_search {
  const char *file_name, *path;
};

static inline int match_loaded(struct dl_phdr_info* object, size_t size, void* data) {
  struct loaded_search* search = data;
  const char* slash = strrchr(object->dlpi_name, '/');
  (void)size;
  if (!slash || strcmp(slash + 1, search->file_name) != 0) return 0;
  search->path = object->dlpi_name;
  return 1;
}

/* The path of a shared object that this process has loaded, or NULL. */
static inline const char* loaded_path(const char* file_name) {
  struct loaded_search search = {file_name, NULL};
  dl_iterate_phdr(match_loaded, &search);
  return search.path;
}
