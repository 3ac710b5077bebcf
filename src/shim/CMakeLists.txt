# The command needs these files too.
add_library(pinfold_release STATIC drain.c release.c)
target_include_directories(pinfold_release PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_include_directories(pinfold_release SYSTEM PUBLIC ${SLURM_INCLUDE_DIR})

if(NOT SLURM_SOURCE)
  return()
endif()

# No macro of Slurm's configure changes a record that the shim reads.
file(CONFIGURE OUTPUT slurm-config/config.h CONTENT "")

# add_task_plugin(TARGET libcgroup|plain)
function(add_task_plugin target control_files)
  add_plugin(${target} task_plugin.map credential.c describe.c environment.c epilog.c gres.c gres_flag.c host.c masks.c
             slurmctld.c task_plugin.c)
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/slurm-config ${SLURM_SOURCE})
  target_compile_definitions(${target} PRIVATE NDEBUG)
  target_link_libraries(${target} PRIVATE pinfold_slurmd pinfold_stepd pinfold_control_${control_files} pinfold_release
                                          ${CMAKE_DL_LIBS})
  # Loading the shared libstdc++ would add two thirds of task/cgroup's whole cost to each step.
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc)
  # Each task's fork copies every mapping, and its exec removes it. With constants in the same read-only mapping as
  # the code, there are three in place of five.
  target_link_options(${target} PRIVATE LINKER:-z,noseparate-code)
endfunction()

add_task_plugin(task_cgroup_pinfold ${control_files})

# Lets the tests try plain files too, where the build has chosen libcgroup.
add_task_plugin(task_cgroup_pinfold_plain plain)
set_target_properties(task_cgroup_pinfold_plain PROPERTIES EXCLUDE_FROM_ALL ON OUTPUT_NAME task_cgroup_pinfold
                                                           LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/src/plain)
