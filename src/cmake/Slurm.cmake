# Finds the installed Slurm: SLURM_RELEASE (x.y.z), SLURM_INCLUDE_DIR, SLURM_LIBRARY, SLURM_PLUGIN_DIR, and
# SLURM_IS_PORTED, which says whether there is a task plugin for it.

find_path(SLURM_INCLUDE_DIR slurm/slurm_version.h)
find_library(SLURM_LIBRARY slurm)
if(NOT SLURM_INCLUDE_DIR OR NOT SLURM_LIBRARY)
  message(FATAL_ERROR "Slurm's headers and library were not found. Install libslurm-dev or slurm-devel, "
                      "or pass -DCMAKE_PREFIX_PATH=DIR for a Slurm in a prefix of its own.")
endif()

set(version_header ${SLURM_INCLUDE_DIR}/slurm/slurm_version.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${version_header})
file(STRINGS ${version_header} version REGEX "^#define [A-Z_]*VERSION_NUMBER")
string(REGEX MATCH "0x[0-9a-fA-F]+" version "${version}")
math(EXPR major "${version} >> 16")
math(EXPR minor "100 + (${version} >> 8 & 255)")
math(EXPR micro "${version} & 255")
string(SUBSTRING ${minor} 1 2 minor)
set(SLURM_RELEASE ${major}.${minor}.${micro})

cmake_path(GET SLURM_INCLUDE_DIR PARENT_PATH SLURM_PREFIX)
file(REAL_PATH ${SLURM_LIBRARY} library)
cmake_path(GET library PARENT_PATH SLURM_LIBRARY_DIR)
if(SLURM_PREFIX STREQUAL /usr AND EXISTS /usr/share/doc/libslurm-dev)
  set(SLURM_DEFAULT_PLUGIN_DIR ${SLURM_LIBRARY_DIR}/slurm-wlm) # Debian's own name for it
else()
  set(SLURM_DEFAULT_PLUGIN_DIR ${SLURM_LIBRARY_DIR}/slurm)
endif()
file(REAL_PATH ${SLURM_PREFIX} real_prefix)
file(RELATIVE_PATH plugin_dir ${real_prefix} ${SLURM_DEFAULT_PLUGIN_DIR})
set(SLURM_PLUGIN_DIR ${plugin_dir} CACHE STRING "Where the plugins go, absolute or relative to the install prefix")
if(CMAKE_INSTALL_PREFIX_INITIALIZED_TO_DEFAULT)
  set(CMAKE_INSTALL_PREFIX ${SLURM_PREFIX} CACHE PATH "Where to install; by default beside Slurm" FORCE)
endif()

# The limit is in the spec file, which needs it before CMake runs.
file(STRINGS ${PROJECT_SOURCE_DIR}/etc/packaging/pinfold.spec last_ported REGEX "^%global last_ported_series ")
string(REGEX MATCH "[0-9.]+" last_ported "${last_ported}")
set(SLURM_IS_PORTED ON)
if(${major}.${minor} VERSION_GREATER ${last_ported})
  message(WARNING "Leaving out the task plugin, task_cgroup_pinfold.so, which is ported to Slurm up to ${last_ported}. "
                  "In Slurm ${SLURM_RELEASE}, task/cgroup may enforce limits that pinfold would silently drop, so use "
                  "TaskPlugin=task/cgroup. The pinfold command and the SPANK plugin are built.")
  set(SLURM_IS_PORTED OFF)
  set(SLURM_SOURCE "")
  return()
endif()

set(how_to_get_source "Pass -DSLURM_SOURCE=DIR, where DIR is the unpacked source of Slurm ${SLURM_RELEASE}: "
    "the tree that it was built from, or the one from `apt-get source slurm-wlm`. It need not be configured.")
if(NOT SLURM_SOURCE)
  message(WARNING "Leaving out the task plugin, task_cgroup_pinfold.so, which needs Slurm's internal headers. "
                  "The pinfold command and the SPANK plugin are built. " ${how_to_get_source})
  return()
endif()
if(NOT EXISTS ${SLURM_SOURCE}/META OR NOT EXISTS ${SLURM_SOURCE}/src/slurmd/slurmd/slurmd.h)
  message(FATAL_ERROR "${SLURM_SOURCE} is not a Slurm source tree. " ${how_to_get_source})
endif()
file(STRINGS ${SLURM_SOURCE}/META source_release REGEX "^[ \t]*Version:")
string(REGEX MATCH "([0-9]+\\.[0-9]+)\\.[0-9]+" source_release "${source_release}")
if(NOT CMAKE_MATCH_1 VERSION_EQUAL ${major}.${minor})
  message(FATAL_ERROR "${SLURM_SOURCE} is Slurm ${source_release}, but Slurm ${SLURM_RELEASE} is installed. "
                      ${how_to_get_source})
elseif(NOT source_release VERSION_EQUAL SLURM_RELEASE)
  message(WARNING "Building for Slurm ${SLURM_RELEASE} with the headers of ${source_release}. "
                  "The plugin refuses to run if the sizes of Slurm's records differ.")
endif()
