# Example Prometheus rules for the job that scrapes /metrics.
groups:
  - name: cropclaim
    rules:
      - alert: CropclaimDown
        expr: up{job="cropclaim"} == 0
        for: 3m
        annotations: {summary: The web server or its database does not answer.}
      - alert: NoWorker
        expr: cropclaim_workers == 0
        for: 3m
        annotations: {summary: No worker is alive and making progress.}
      - alert: JobsStopped
        expr: cropclaim_job_age_seconds{job_name="settle_claims"} > 300
        annotations: {summary: "No periodic job runs. Check beat, and that a worker takes the maintenance queue."}
      - alert: PhotosWaiting
        expr: cropclaim_oldest_waiting_seconds > 1800
        for: 10m
        annotations: {summary: A photo has waited half an hour. `cropclaim status` says why.}
      - alert: PhotosFailed
        expr: delta(cropclaim_photos{state="failed"}[1h]) > 0
        annotations: {summary: Photos failed in the last hour.}
      - alert: QueueOverdue
        expr: cropclaim_oldest_queued_seconds > 7 * 86400
        annotations: {summary: A claim has waited a week for an agronomist.}
      - alert: SupervisorNeeded
        expr: cropclaim_alerts > 0
        annotations: {summary: "The dashboard shows drift, a lapsing or revoked certificate, a backlog or a failed job."}
