/* The one way in which the plugin and the command drain a node. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

enum pinfold_drain_result { PINFOLD_NOT_DRAINED, PINFOLD_DRAINED, PINFOLD_OUT_OF_SERVICE };

/* An admin's own state and reason are kept. libslurm may hang, so this is for a child process. */
enum pinfold_drain_result pinfold_drain(const char* node_name, const char* reason);

#ifdef __cplusplus
}
#endif
