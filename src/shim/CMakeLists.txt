# The command needs this file too.
add_library(pinfold_release STATIC release.c)
target_include_directories(pinfold_release PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_include_directories(pinfold_release SYSTEM PUBLIC ${SLURM_INCLUDE_DIR})

if(SLURM_SOURCE)
  add_plugin(task_cgroup_pinfold task_plugin.map describe.c epilog.c gres.c host.c masks.c slurmctld.c task_plugin.c)
  # No macro of Slurm's configure changes a record that the shim reads.
  file(CONFIGURE OUTPUT slurm-config/config.h CONTENT "")
  target_include_directories(task_cgroup_pinfold SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/slurm-config ${SLURM_SOURCE})
  target_compile_definitions(task_cgroup_pinfold PRIVATE NDEBUG)
  target_link_libraries(task_cgroup_pinfold PRIVATE pinfold_slurmd pinfold_stepd pinfold_release ${CMAKE_DL_LIBS})
  # Loading the shared libstdc++ would add two thirds of task/cgroup's whole cost to each step.
  target_link_options(task_cgroup_pinfold PRIVATE -static-libstdc++ -static-libgcc)
endif()
