add_folder(pinfold_record cgroup_usage.cpp step_record.cpp story.cpp system_log.cpp
           USES pinfold_system nlohmann_json::nlohmann_json)
