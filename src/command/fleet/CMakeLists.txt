add_folder(pinfold_fleet fleet_check.cpp hardware_folder.cpp kinds.cpp merged_findings.cpp
           USES pinfold_check)
