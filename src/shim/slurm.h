/* Slurm's internal headers, and one spelling for what its releases spell differently. */
#pragma once

#include "public_api.h"

#if !SLURM_SINCE(22, 5)
#error "pinfold needs Slurm 22.05 or later"
#endif

#include "src/common/cpu_frequency.h"
#include "src/common/env.h"
#include "src/common/hostlist.h"
#include "src/common/list.h"
#include "src/common/log.h"
#include "src/common/node_conf.h"
#include "src/common/pack.h"
#include "src/common/read_config.h"
#include "src/common/run_in_daemon.h"
#include "src/common/xmalloc.h"
#include "src/common/xstring.h"
#include "src/slurmd/slurmd/slurmd.h"
#include "src/slurmd/slurmstepd/slurmstepd_job.h"

#if SLURM_SINCE(23, 2)
#include "src/interfaces/cgroup.h"
#include "src/interfaces/cred.h"
#include "src/interfaces/gres.h"
#include "src/interfaces/task.h"
#define CONFIGURED_MEMORY conf_memory_size
#else
#include "src/common/cgroup.h"
#include "src/common/gres.h"
#include "src/common/slurm_cred.h"
#include "src/slurmd/common/task_plugin.h"
#define CONFIGURED_MEMORY real_memory_size
#endif

#if SLURM_SINCE(25, 11)
#include "src/interfaces/namespace.h"
#define CR_MEMORY SELECT_MEMORY
#define CR_SOCKET SELECT_SOCKET
#define ENFORCE_BINDING_GRES SELECT_ENFORCE_BINDING_GRES
#endif

/* Flags that came with some later release, not always an x.y.0. Before that, nothing has them set. */
#ifndef ENFORCE_BINDING_GRES
#define ENFORCE_BINDING_GRES 0
#endif
#ifndef LAUNCH_EXT_LAUNCHER
#define LAUNCH_EXT_LAUNCHER 0
#endif
#ifndef LAUNCH_GRES_ALLOW_TASK_SHARING
#define LAUNCH_GRES_ALLOW_TASK_SHARING 0
#endif
#ifndef LAUNCH_WAIT_FOR_CHILDREN
#define LAUNCH_WAIT_FOR_CHILDREN 0
#endif

#define STEPD_OOM_ADJ_TEXT (SLURM_SINCE(25, 11) ? "-999" : "-1000")

#if SLURM_SINCE(26, 5)
typedef xcpuset_t task_cpus_t;
#else
typedef cpu_set_t task_cpus_t;
#endif
