add_folder(pinfold_fleet edit_trial.cpp fleet_check.cpp hardware_folder.cpp kinds.cpp merged_findings.cpp
           USES pinfold_check)
