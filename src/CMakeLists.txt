find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(libelf REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.9)
pkg_check_modules(libcgroup REQUIRED IMPORTED_TARGET libcgroup>=2.0)

add_library(pinfold_core STATIC
  machine/devices.cpp machine/files.cpp machine/hwloc.cpp machine/ids.cpp machine/machine.cpp
  machine/text.cpp machine/topology.cpp
  plan/cpus.cpp plan/device_rules.cpp plan/geometry_rules.cpp plan/locality.cpp plan/masks.cpp
  plan/memory.cpp plan/node.cpp plan/pairing.cpp plan/rules.cpp plan/transport.cpp
  enforce/blank_pages.cpp enforce/cgroups.cpp enforce/daemon.cpp enforce/fence.cpp enforce/gres_flag.cpp
  enforce/groups.cpp enforce/host.cpp enforce/launch.cpp enforce/oom_watch.cpp enforce/proof.cpp
  enforce/report.cpp enforce/spool.cpp enforce/step.cpp enforce/step_entry.cpp enforce/survey.cpp
  enforce/verdict.cpp)
target_include_directories(pinfold_core PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(pinfold_core PUBLIC fmt::fmt-header-only PkgConfig::hwloc PkgConfig::libcgroup)
# Keeps std::locale, and its start-up work, out of slurmstepd.
target_compile_definitions(pinfold_core PUBLIC "FMT_STATIC_THOUSANDS_SEPARATOR=','")
set_target_properties(pinfold_core PROPERTIES UNITY_BUILD ${PINFOLD_UNITY} UNITY_BUILD_BATCH_SIZE 16)

add_library(pinfold_cli STATIC
  cli/allocation.cpp cli/audit.cpp cli/audit_report.cpp cli/audit_rules.cpp cli/capture.cpp cli/check.cpp
  cli/check_report.cpp cli/child.cpp cli/conf_file.cpp cli/controller.cpp cli/device_probe.cpp cli/facts.cpp
  cli/gres_lines.cpp cli/hosts.cpp cli/keys.cpp cli/map.cpp cli/node_line.cpp cli/plugin_version.cpp
  cli/processes.cpp cli/release.cpp cli/running.cpp cli/site.cpp cli/subject.cpp shim/release.c)
target_include_directories(pinfold_cli SYSTEM PUBLIC ${SLURM_INCLUDE_DIR})
target_include_directories(pinfold_cli PUBLIC cli)
target_link_libraries(pinfold_cli PUBLIC pinfold_core nlohmann_json::nlohmann_json PkgConfig::libelf ${SLURM_LIBRARY})
target_compile_definitions(pinfold_cli PRIVATE SLURM_PREFIX="${SLURM_PREFIX}" DEFAULT_PLUGIN_DIR="${SLURM_DEFAULT_PLUGIN_DIR}")
set_target_properties(pinfold_cli PROPERTIES UNITY_BUILD ${PINFOLD_UNITY} UNITY_BUILD_BATCH_SIZE 30)

add_executable(pinfold cli/main.cpp)
target_link_libraries(pinfold PRIVATE pinfold_cli CLI11::CLI11)
target_link_options(pinfold PRIVATE -pie)
set_target_properties(pinfold PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The command is not on any job's path, and its header-only libraries are slow to optimise.
target_compile_options(pinfold_cli PUBLIC $<$<CONFIG:Release>:-O1>)

function(add_plugin name exports)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "" LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${exports})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_include_directories(${name} SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
  target_compile_options(${name} PRIVATE -Wno-unused-parameter)
  target_link_options(${name} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${exports})
endfunction()

add_plugin(spank_pinfold shim/spank_plugin.map shim/spank_plugin.c)

if(SLURM_SOURCE)
  add_plugin(task_cgroup_pinfold shim/task_plugin.map
    shim/controller.c shim/describe.c shim/epilog.c shim/gres.c shim/host.c shim/masks.c shim/release.c
    shim/task_plugin.c)
  # No macro of Slurm's configure changes a record that the shim reads.
  file(CONFIGURE OUTPUT slurm-config/config.h CONTENT "")
  target_include_directories(task_cgroup_pinfold SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/slurm-config ${SLURM_SOURCE})
  target_compile_definitions(task_cgroup_pinfold PRIVATE NDEBUG)
  target_link_libraries(task_cgroup_pinfold PRIVATE pinfold_core ${CMAKE_DL_LIBS})
  # Loading the shared libstdc++ would add two thirds of task/cgroup's whole cost to each step.
  target_link_options(task_cgroup_pinfold PRIVATE -static-libstdc++ -static-libgcc)
endif()
