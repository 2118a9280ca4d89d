#!/usr/bin/env bash
# Starts or stops the monitor, as $STEP says. A problem is a warning, never a failure.

folder="$RUNNER_TEMP/gpu-hud-monitor"

stop() {
  [ -f "$folder/pid" ] || return 1
  pid=$(cat "$folder/pid")
  rm -f "$folder/pid"
  # A monitor that ended early may have left its process id to another program.
  grep -qaF "$folder/usage_log.txt" "/proc/$pid/cmdline" 2>/dev/null || return 0
  kill "$pid"
  for _ in $(seq 100); do
    grep -qa . "/proc/$pid/cmdline" 2>/dev/null || return 0
    sleep 0.1
  done
  # It waits for a GPU that has hung. What it wrote until then is in the log.
  kill -KILL "$pid"
  return 0
}

case "$STEP" in
  start)
    stop
    mkdir -p "$folder"
    # The monitor's own errors go into the log, where GPU HUD shows that it failed.
    nohup python3 -I "$GITHUB_ACTION_PATH/../../../ingest/monitor.py" --out "$folder/usage_log.txt" \
      --interval "$INTERVAL" --log-interval "$LOG_INTERVAL" </dev/null >>"$folder/usage_log.txt" 2>&1 &
    echo $! >"$folder/pid"
    ;;
  stop)
    stop || echo "::warning::The monitor was not started in this job."
    if [ -f "$folder/usage_log.txt" ] && ! grep -q '"level": "record"' "$folder/usage_log.txt"; then
      echo "::warning::The monitor recorded nothing: $(tail -n 1 "$folder/usage_log.txt" | cut -c 1-200)"
    fi
    ;;
  upload-failed)
    case "$GITHUB_SERVER_URL" in
      https://github.com | https://*.ghe.com) advice="The step before this one says why." ;;
      *) advice="Enterprise Server refuses upload-artifact@v4. Set this action's input 'upload' to false, and give its \
outputs 'artifact-name' and 'path' to upload-artifact@v3." ;;
    esac
    echo "::warning title=GPU HUD monitor::The usage log was not uploaded. $advice"
    ;;
  *) echo "::warning::The input 'step' must be start or stop." ;;
esac
exit 0
