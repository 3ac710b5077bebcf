# Alert rules for Prometheus: name this file under rule_files. They wait for several runs of
# pinfold-metrics.timer, since one run may see a job as it ends, or a node as it is upgraded.
groups:
  - name: pinfold
    rules:
      - alert: PinfoldSlurmdDown
        expr: pinfold_slurmd_up == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "slurmd is not running on {{ $labels.instance }}"

      # A mistake in a shared file is on every node, so it makes one alert.
      - alert: PinfoldCheckError
        expr: count by (code) (pinfold_findings{source="check", severity="error"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} node(s) have the error {{ $labels.code }}: run pinfold check there"

      - alert: PinfoldJobOutsideFence
        expr: pinfold_findings{source="audit", severity="error", code!="leftover-processes"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A job on {{ $labels.instance }} has more than it was given: run pinfold audit there"

      - alert: PinfoldLeftoverProcesses
        expr: pinfold_leftover_processes > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Processes have outlived their step on {{ $labels.instance }}: run pinfold audit there"

      # A user can have a step refused with a wrong option, so this waits for a node that places none.
      - alert: PinfoldRefusesEveryStep
        expr: |
          increase(pinfold_steps_total{result="refused"}[1h]) >= 10
            and ignoring (result) increase(pinfold_steps_total{result="placed"}[1h]) == 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has refused every step for an hour: slurmd's log says why"

      - alert: PinfoldRestartOverdue
        expr: count by (cause) (pinfold_restart_needed{cause=~"config|package"} == 1)
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "On {{ $value }} node(s), a changed {{ $labels.cause }} awaits a restart of slurmd"

      - alert: PinfoldSlurmctldSilent
        expr: count(pinfold_collector_success{part="slurmctld"} == 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "slurmctld does not answer {{ $value }} node(s), so their new jobs are not audited"

      - alert: PinfoldCannotRead
        expr: |
          count by (part) (pinfold_collector_success == 0
            unless ignoring (part) pinfold_collector_success{part="slurmctld"} == 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "On {{ $value }} node(s), pinfold metrics lacks its part {{ $labels.part }}: run it there"

      - alert: PinfoldMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?pinfold.prom"} > 1800
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "pinfold's metrics on {{ $labels.instance }} are old: look at pinfold-metrics.timer"
