/* The site's settings: the arguments of the SPANK plugin in plugstack.conf. */
#pragma once

#include "pinfold/options.h"

#define PINFOLD_GOOD_SETTINGS                                                                             \
  "default=OPTION,..., pairing=on|off, choose-cores=off|socket|node, warn-remote=on|off, nics=NAME,..., " \
  "follow-workers=on|off, record=on|off, show-usage=on|off and enforce-binding=refuse|warn"

enum pinfold_core_choice { PINFOLD_CORES_OFF, PINFOLD_CORES_SOCKET, PINFOLD_CORES_NODE };
static const char* const kPinfoldCoreChoices[] = {"off", "socket", "node"};

/* All zero is the default, as where the SPANK plugin is not loaded. */
struct pinfold_settings {
  bool no_pairing, enforce_binding_warns, warns_of_remote_gpus;
  unsigned default_options; /* a set of pinfold_option */
  enum pinfold_core_choice core_choice;
  char nics[512]; /* names with commas between them; empty to let pinfold find the NICs */
  bool follows_workers, no_record, shows_usage;
};

/* What follows "KEY=", or NULL where the argument has another key. */
static inline const char* pinfold_value_of(const char* argument, const char* key) {
  const size_t size = strlen(key);
  if (strncasecmp(argument, key, size) == 0 && argument[size] == '=') return argument + size + 1;
  return NULL; /* NOLINT(modernize-use-nullptr): this is C too */
}

/* Sets `chosen` to whether the argument is KEY=ON. False unless it is that or KEY=OFF. */
static inline bool pinfold_read_switch(const char* argument, const char* key, const char* on, const char* off,
                                       bool* chosen) {
  const char* value = pinfold_value_of(argument, key);
  if (!value || (strcasecmp(value, on) != 0 && strcasecmp(value, off) != 0)) return false;
  *chosen = strcasecmp(value, on) == 0;
  return true;
}

static inline bool pinfold_read_core_choice(const char* value, enum pinfold_core_choice* choice) {
  for (int at = PINFOLD_CORES_OFF; at <= PINFOLD_CORES_NODE; at++) {
    if (strcasecmp(value, kPinfoldCoreChoices[at]) != 0) continue;
    *choice = (enum pinfold_core_choice)at;
    return true;
  }
  return false;
}

/* False for an unknown argument. If default= has a bad option, its other options still count. */
static inline bool pinfold_read_setting(const char* argument, struct pinfold_settings* settings) {
  const char* options = pinfold_value_of(argument, "default");
  if (options) {
    settings->default_options = pinfold_read_default(options).set;
    return true;
  }
  const char* nics = pinfold_value_of(argument, "nics");
  if (nics && strlen(nics) < sizeof settings->nics) {
    memcpy(settings->nics, nics, strlen(nics) + 1);
    return true;
  }
  const char* choice = pinfold_value_of(argument, "choose-cores");
  if (choice) return pinfold_read_core_choice(choice, &settings->core_choice);
  return pinfold_read_switch(argument, "pairing", "off", "on", &settings->no_pairing) ||
         pinfold_read_switch(argument, "record", "off", "on", &settings->no_record) ||
         pinfold_read_switch(argument, "show-usage", "on", "off", &settings->shows_usage) ||
         pinfold_read_switch(argument, "follow-workers", "on", "off", &settings->follows_workers) ||
         pinfold_read_switch(argument, "warn-remote", "on", "off", &settings->warns_of_remote_gpus) ||
         pinfold_read_switch(argument, "enforce-binding", "warn", "refuse", &settings->enforce_binding_warns);
}
