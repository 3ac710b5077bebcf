# The command is not on any job's path, and its header-only libraries are slow to optimise.
add_compile_options($<$<CONFIG:Release>:-O1>)

foreach(folder slurmconf process jobs slurmctld target check audit fleet history monitor run verbs)
  add_subdirectory(${folder})
endforeach()
