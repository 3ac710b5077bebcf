add_folder(pinfold_plan cells.cpp cpusets.cpp device_filter.cpp gpu_shares.cpp layout.cpp ledger.cpp log_lines.cpp
           masks.cpp memory.cpp misbinding.cpp nics.cpp pairing.cpp placement.cpp
           plan_step.cpp report.cpp task_settings.cpp transport.cpp
           USES pinfold_model)
