/* The site's settings: the arguments of the SPANK plugin in plugstack.conf. */
#pragma once

#include "pinfold/words.h"

#define PINFOLD_GOOD_SETTINGS "pairing=on|off, enforce-binding=refuse|warn and default=WORD,..."

/* All zero is the default, as where the SPANK plugin is not loaded. */
struct pinfold_settings {
  bool no_pairing, enforce_binding_warns;
  unsigned default_words; /* a set of pinfold_word */
};

/* What follows "KEY=", or NULL where the argument has another key. */
static inline const char* pinfold_value_of(const char* argument, const char* key) {
  const size_t size = strlen(key);
  return strncasecmp(argument, key, size) == 0 && argument[size] == '=' ? argument + size + 1 : NULL;
}

/* False for an unknown argument. Of a default= with a bad word, the other words still count. */
static inline bool pinfold_read_setting(const char* argument, struct pinfold_settings* settings) {
  const struct {
    const char* text;
    bool *setting, value;
  } switches[] = {
      {"pairing=on", &settings->no_pairing, false},
      {"pairing=off", &settings->no_pairing, true},
      {"enforce-binding=refuse", &settings->enforce_binding_warns, false},
      {"enforce-binding=warn", &settings->enforce_binding_warns, true},
  };
  for (size_t at = 0; at < sizeof switches / sizeof *switches; at++) { /* NOLINT(modernize-loop-convert): C */
    if (strcasecmp(argument, switches[at].text) != 0) continue;
    *switches[at].setting = switches[at].value;
    return true;
  }
  const char* words = pinfold_value_of(argument, "default");
  if (words) settings->default_words = pinfold_read_words(words).set;
  return words != NULL;
}
