add_folder(pinfold_jobs cgroup_values.cpp device_probe.cpp job_search.cpp leftovers.cpp outsiders.cpp running.cpp
           USES pinfold_follow pinfold_process pinfold_slurmconf)
