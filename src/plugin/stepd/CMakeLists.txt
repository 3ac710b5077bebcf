add_folder(pinfold_stepd fence.cpp gres_flag.cpp groups.cpp launch.cpp oom_watch.cpp report.cpp step.cpp step_entry.cpp
           USES pinfold_host pinfold_task)
