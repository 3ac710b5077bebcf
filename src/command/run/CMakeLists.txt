add_folder(pinfold_run environment.cpp here.cpp imagined_step.cpp worker.cpp worker_plan.cpp USES
               pinfold_place pinfold_target)
