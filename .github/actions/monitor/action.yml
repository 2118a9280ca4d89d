name: GPU HUD monitor
description: Records the job's CPU, memory and GPU use, and uploads it for GPU HUD. It never fails the job.

inputs:
  step:
    description: "`start` before the work, and `stop` after it with `if: always()`."
    default: start
  interval:
    description: Seconds between samples.
    default: "1"
  log-interval:
    description: Seconds between lines of the log.
    default: "5"
  job-id:
    description: The job's id, for a server that has no `job.check_run_id`.
    default: ""
  retention-days:
    description: How long GitHub keeps the artifact.
    default: "14"
  upload:
    description: "`false` leaves the upload to a step of your own, which Enterprise Server needs."
    default: "true"

outputs:
  artifact-name:
    description: The name under which GPU HUD looks for the usage log.
    value: usage-log-runattempt${{ github.run_attempt }}-${{ github.job }}_${{ inputs.job-id || job.check_run_id }}
  path:
    description: The usage log's file.
    value: ${{ runner.temp }}/gpu-hud-monitor/usage_log.txt

runs:
  using: composite
  steps:
    - name: Start or stop the monitor
      shell: bash
      continue-on-error: true
      env:
        STEP: ${{ inputs.step }}
        INTERVAL: ${{ inputs.interval }}
        LOG_INTERVAL: ${{ inputs.log-interval }}
        JOB_ID: ${{ inputs.job-id || job.check_run_id }}
      run: bash "$GITHUB_ACTION_PATH/control.sh"

    # Enterprise Server needs v3, but github.com fails any job that so much as names that version.
    - name: Upload the usage log
      id: upload
      if: inputs.step == 'stop' && inputs.upload != 'false'
      continue-on-error: true
      uses: actions/upload-artifact@v4
      with:
        name: usage-log-runattempt${{ github.run_attempt }}-${{ github.job }}_${{ inputs.job-id || job.check_run_id }}
        path: ${{ runner.temp }}/gpu-hud-monitor/usage_log.txt
        retention-days: ${{ inputs.retention-days }}
        if-no-files-found: warn

    - name: Report a failed upload
      if: steps.upload.outcome == 'failure'
      shell: bash
      continue-on-error: true
      env:
        STEP: upload-failed
      run: bash "$GITHUB_ACTION_PATH/control.sh"
