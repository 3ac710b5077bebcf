add_folder(pinfold_check advice.cpp allocation_checks.cpp checker.cpp device_checks.cpp edits.cpp
           gres_count_checks.cpp gres_line_checks.cpp kernel_checks.cpp links_checks.cpp node_checks.cpp
           node_faults.cpp plugin_checks.cpp plugstack_checks.cpp socket_checks.cpp spelling_checks.cpp
           waivers.cpp
           USES pinfold_coremap pinfold_jobs pinfold_target)
