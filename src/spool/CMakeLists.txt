add_folder(pinfold_spool core_file.cpp notes.cpp slurmd_state.cpp spool.cpp step_records.cpp survey.cpp
           USES pinfold_coremap pinfold_system)
