add_folder(pinfold_task approval.cpp proof.cpp task_gate.cpp
           USES pinfold_host)
