add_folder(pinfold_stepd cgroups.cpp entry.cpp gather.cpp limit_writer.cpp oom_watch.cpp real_cores.cpp step.cpp
           USES pinfold_cores pinfold_placing pinfold_task)
