add_folder(pinfold_run here.cpp imagined_step.cpp launcher.cpp worker_plan.cpp
           USES pinfold_inside pinfold_target)
