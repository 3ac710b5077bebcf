add_folder(pinfold_spool notes.cpp slurmd_state.cpp spool.cpp step_records.cpp survey.cpp
           USES pinfold_system)
