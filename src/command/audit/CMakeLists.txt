add_folder(pinfold_audit gather.cpp judge.cpp
           USES pinfold_subject pinfold_plan)
