add_folder(pinfold_task proof.cpp task_gate.cpp verdict.cpp
           USES pinfold_host)
