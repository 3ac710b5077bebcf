# Without Slurm's source tree this reads less of slurmctld's records, and audit asks scontrol for the rest.
add_library(pinfold_allocations STATIC ../../shim/allocations.c)
target_include_directories(pinfold_allocations PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_include_directories(pinfold_allocations SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
target_link_libraries(pinfold_allocations PRIVATE ${SLURM_LIBRARY})
if(SLURM_SOURCE)
  file(CONFIGURE OUTPUT slurm-config/config.h CONTENT "")
  target_include_directories(pinfold_allocations SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/slurm-config ${SLURM_SOURCE})
  target_compile_definitions(pinfold_allocations PRIVATE NDEBUG HAVE_SLURM_SOURCE)
endif()

add_folder(pinfold_slurmctld allocation.cpp slurmctld.cpp
           USES pinfold_allocations pinfold_process pinfold_rules pinfold_slurmconf)
