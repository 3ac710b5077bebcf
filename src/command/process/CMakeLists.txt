add_folder(pinfold_process child.cpp processes.cpp slurmd.cpp
           USES pinfold_system)
