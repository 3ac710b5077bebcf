add_plugin(spank_pinfold spank_plugin.map job_gres.c spank_plugin.c ../shim/gres_flag.c)
target_link_libraries(spank_pinfold PRIVATE ${CMAKE_DL_LIBS})

# Only the daemons load these, so that srun and sbatch need neither hwloc nor C++.
add_plugin(spank_pinfold_slurmd modules.map slurmd_module.cpp)
target_link_libraries(spank_pinfold_slurmd PRIVATE pinfold_run)
# It needs libslurm, which a Slurm in its own prefix keeps outside the system's folders.
set_target_properties(spank_pinfold_slurmd PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
add_plugin(spank_pinfold_stepd modules.map stepd_module.cpp step_facts.cpp step_recorder.cpp task_meeting.cpp
           ../shim/gres_flag.c)
target_link_libraries(spank_pinfold_stepd PRIVATE pinfold_inside pinfold_host pinfold_record)
foreach(module spank_pinfold_slurmd spank_pinfold_stepd)
  target_link_options(${module} PRIVATE -static-libstdc++ -static-libgcc)
endforeach()
