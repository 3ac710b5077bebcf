# For `promtool test rules`, on a node with the package. Node "good" must raise no alert.
rule_files: [/usr/share/pinfold/alerts.yml]
evaluation_interval: 5m
tests:
  - interval: 5m
    input_series:
      - {series: 'pinfold_slurmd_up{instance="good"}', values: 1 0 0 1x300}
      - {series: 'pinfold_slurmd_up{instance="bad"}', values: 0x300}
      - {series: 'pinfold_findings{instance="good",source="check",severity="warning",code="wrong-cores"}', values: 1x300}
      - {series: 'pinfold_findings{instance="good",source="audit",severity="warning",code="remote-task"}', values: 1x300}
      - {series: 'pinfold_findings{instance="bad",source="check",severity="error",code="gres-count"}', values: 1x300}
      - {series: 'pinfold_findings{instance="worse",source="check",severity="error",code="gres-count"}', values: 1x300}
      - {series: 'pinfold_findings{instance="bad",source="audit",severity="error",code="cpus-wider"}', values: 1x300}
      - {series: 'pinfold_leftover_processes{instance="good"}', values: 0 2 0x300}
      - {series: 'pinfold_leftover_processes{instance="bad"}', values: 2x300}
      - {series: 'pinfold_steps_total{instance="good",result="refused"}', values: 0+5x300}
      - {series: 'pinfold_steps_total{instance="good",result="placed"}', values: 0+1x300}
      - {series: 'pinfold_steps_total{instance="bad",result="refused"}', values: 0+5x300}
      - {series: 'pinfold_steps_total{instance="bad",result="placed"}', values: 9x300}
      - {series: 'pinfold_restart_needed{instance="good",cause="maybe_config"}', values: 1x300}
      - {series: 'pinfold_restart_needed{instance="good",cause="package"}', values: 0x300}
      - {series: 'pinfold_restart_needed{instance="bad",cause="package"}', values: 1x300}
      - {series: 'pinfold_collector_success{instance="good",part="audit"}', values: 1x300}
      - {series: 'pinfold_collector_success{instance="bad",part="audit"}', values: 0x300}
      - {series: 'pinfold_collector_success{instance="good",part="slurmctld"}', values: 1 0 0 1x300}
      - {series: 'pinfold_collector_success{instance="cut-off",part="slurmctld"}', values: 0x300}
      - {series: 'pinfold_collector_success{instance="cut-off",part="audit"}', values: 0x300}
      - {series: 'node_textfile_mtime_seconds{instance="good",file="/a/pinfold.prom"}', values: 0+300x300}
      - {series: 'node_textfile_mtime_seconds{instance="good",file="/a/other.prom"}', values: 0x300}
      - {series: 'node_textfile_mtime_seconds{instance="bad",file="/a/pinfold.prom"}', values: 0x300}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="PinfoldRefusesEveryStep",instance="bad"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 24h30m
        exp_samples:
          - {labels: '{alertname="PinfoldSlurmdDown",instance="bad"}', value: 1}
          - {labels: '{alertname="PinfoldCheckError"}', value: 1}
          - {labels: '{alertname="PinfoldJobOutsideFence",instance="bad"}', value: 1}
          - {labels: '{alertname="PinfoldLeftoverProcesses",instance="bad"}', value: 1}
          - {labels: '{alertname="PinfoldRefusesEveryStep",instance="bad"}', value: 1}
          - {labels: '{alertname="PinfoldRestartOverdue"}', value: 1}
          - {labels: '{alertname="PinfoldSlurmctldSilent"}', value: 1}
          - {labels: '{alertname="PinfoldCannotRead"}', value: 1}
          - {labels: '{alertname="PinfoldMetricsStale",instance="bad"}', value: 1}
    alert_rule_test:
      - alertname: PinfoldCheckError
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, code: gres-count}
            exp_annotations: {summary: "2 node(s) have the error gres-count: run pinfold check there"}
      - alertname: PinfoldCannotRead
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, part: audit}
            exp_annotations: {summary: "On 1 node(s), pinfold metrics lacks its part audit: run it there"}
      - alertname: PinfoldRestartOverdue
        eval_time: 24h30m
        exp_alerts:
          - exp_labels: {severity: info, cause: package}
            exp_annotations: {summary: "On 1 node(s), a changed package awaits a restart of slurmd"}
