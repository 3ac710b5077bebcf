add_folder(pinfold_monitor config_changes.cpp loaded_programs.cpp metrics.cpp status.cpp
           USES pinfold_audit pinfold_check)
