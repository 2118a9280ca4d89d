"""A job's log, step by step. The scripts contain error messages that never fire, as the real ones do."""

from collections.abc import Callable
from datetime import timedelta

from hud.simulator.demo import execution as plan
from hud.simulator.demo.execution import JobPlan
from hud.simulator.demo.output.run_test import write_test_run
from hud.simulator.entities import Step
from hud.simulator.formats import JobLog

GPU_COUNT_SCRIPT = """ngpu=$(rocminfo | grep -c -E 'Name:.*\\sgfx')
if [[ $ngpu -eq 0 ]]; then
  echo "Error: Failed to detect any GPUs on the runner"
  exit 1
fi"""
DISK_SCRIPT = """used=$(df --output=pcent /var/lib/docker | tail -1 | tr -dc 0-9)
if [[ $used -gt 70 ]]; then
  echo "Error: Available diskspace is less than 30 percent. Not enough diskspace."
  exit 1
fi"""
BUILD_TARGETS = 7412


def full_log(execution: JobPlan) -> bytes:
    """Return the job's whole log, with the output of each step that ran."""
    log = JobLog(execution.started_at)
    for step in execution.steps():
        if step.conclusion == "skipped":
            continue
        ends_at = log.now + timedelta(seconds=step.seconds)
        WRITERS[step.name](log, execution, step)
        log.now = ends_at
        if execution.halt and step.name == execution.halt.step:
            log.write(execution.halt.output)
        if step.conclusion == "failure":
            log.exit(1)
        elif step.conclusion == "cancelled":
            log.write("##[error]The operation was canceled.")
    return log.to_bytes()


def _set_up_job(log: JobLog, job: JobPlan, step: Step) -> None:
    log.write("Current runner version: '2.330.0'", f"Runner name: '{job.runner}'", "Runner group name: 'default'")
    log.write(f"Machine name: '{job.runner}'", "##[group]GITHUB_TOKEN Permissions", "Contents: read", "##[endgroup]")
    log.write("Prepare all required actions", f"Complete job name: {job.name}")


def _checkout(log: JobLog, job: JobPlan, step: Step) -> None:
    commit = job.run.commit
    log.use("actions/checkout@v4", {"ref": commit.sha, "submodules": "recursive"})
    log.write(f"##[command]/usr/bin/git checkout --progress --force {commit.sha}")
    log.write(f"HEAD is now at {commit.sha[:9]} {commit.message.splitlines()[0]}")


def _setup_rocm(log: JobLog, job: JobPlan, step: Step) -> None:
    gpu = job.machine.gpu
    assert gpu
    # A pod is told its node by Kubernetes.
    node = {"NODE_NAME": f"example-{gpu.family}-node-{job.machine.uuids[0][-3:]}"}
    log.run("rocminfo", {} if job.machine.name else node)
    log.write(f"\x1b[37mROCk module version {gpu.driver} is loaded\x1b[0m", "==========", "HSA Agents", "==========")
    processor = "AMD EPYC 7713 64-Core Processor"
    agents = [(processor, "CPU-XX", processor), *((gpu.gfx, uuid, gpu.marketing_name) for uuid in job.machine.uuids)]
    for number, (name, uuid, marketing_name) in enumerate(agents, 1):
        fields = {"Name": name, "Uuid": uuid, "Marketing Name": marketing_name, "Device Type": uuid[:3]}
        log.write("*******", f"Agent {number}", "*******")
        log.write(*(f"  {key + ':':<25}{value:<35}" for key, value in fields.items()))
    log.write("*** Done ***")
    log.run(GPU_COUNT_SCRIPT)
    log.run(DISK_SCRIPT)


def _pull_image(log: JobLog, job: JobPlan, step: Step) -> None:
    log.run('docker pull "${DOCKER_IMAGE}"', {"DOCKER_IMAGE": job.image})
    tag = job.image.rpartition(":")[2]
    layers = [tag[-40:][offset : offset + 12] for offset in range(0, 28, 7)]
    log.write(f"{tag}: Pulling from pytorch/ci-image", *(f"{layer}: Pulling fs layer" for layer in layers))
    if step.conclusion == "success":
        for layer in layers:
            log.wait(step.seconds // len(layers))
            log.write(f"{layer}: Pull complete")
        log.write(f"Status: Downloaded newer image for {job.image}")


def _push_image(log: JobLog, job: JobPlan, step: Step) -> None:
    log.run('docker push "registry.example.internal:5000/$IMAGE"', {"IMAGE": job.image})


def _download_build(log: JobLog, job: JobPlan, step: Step) -> None:
    log.use("actions/download-artifact@v4", {"name": job.lane.prefix})
    if step.conclusion == "success":
        log.write("Artifact download completed successfully.", "  inflating: dist/torch-2.10.0a0-linux_x86_64.whl")


def _test(log: JobLog, job: JobPlan, step: Step) -> None:
    environment = {
        "BUILD_ENVIRONMENT": job.lane.prefix,
        "TEST_CONFIG": job.lane.config,
        "SHARD_NUMBER": str(job.shard),
        "NUM_TEST_SHARDS": str(job.lane.shards),
        "CONTINUE_THROUGH_ERROR": str(job.keep_going),
        "PYTORCH_TEST_RERUN_DISABLED_TESTS": str(int(bool(job.repeats))),
        "DOCKER_IMAGE": job.image,
    }
    log.run('set -x\ndocker exec -t "${container_name}" .ci/pytorch/test.sh', environment)
    if job.rocm:
        log.write(f"ROCm version: {job.rocm}")
    log.write(f"+ python test/run_test.py --shard {job.shard} {job.lane.shards} --verbose")
    write_test_run(log, job, log.now + timedelta(seconds=step.seconds))


def _upload(log: JobLog, job: JobPlan, step: Step) -> None:
    log.use("actions/upload-artifact@v4", {"path": "test/**/*.xml", "retention-days": "14"})
    nothing = "No files were found with the provided path: test/**/*.xml. No artifacts will be uploaded."
    log.write(nothing if job.is_cut_short else "Finished uploading artifact content to blob storage!")


def _teardown(log: JobLog, job: JobPlan, step: Step) -> None:
    log.run("docker ps -q | xargs -r docker stop\ndocker container prune -f")
    log.write("Total reclaimed space: 0B")


def _build(log: JobLog, job: JobPlan, step: Step) -> None:
    log.run(".ci/pytorch/build.sh", {"PYTORCH_ROCM_ARCH": "gfx90a;gfx942", "DOCKER_IMAGE": job.image})
    log.write("-- Performing Test HAS_WERROR_RETURN_TYPE - Success", "-- Performing Test CXX_HAS_SVE - Failed")
    last = BUILD_TARGETS if step.conclusion == "success" else BUILD_TARGETS * 2 // 3
    for target in range(500, last, 500):
        log.wait(step.seconds // 16)
        log.write(f"[{target}/{BUILD_TARGETS}] Building HIPCC object caffe2/CMakeFiles/torch_hip.dir/unity_{target}.o")
    if step.conclusion == "success":
        log.write(f"[{last}/{last}] Linking CXX shared library lib/libtorch_hip.so", "Successfully built torch")


def _lint(log: JobLog, job: JobPlan, step: Step) -> None:
    log.run("lintrunner --force-color --merge-base-with origin/main")
    if step.conclusion == "success":
        log.write("\x1b[32mok\x1b[0m No lint issues.")


def _complete_job(log: JobLog, job: JobPlan, step: Step) -> None:
    log.write("Post job cleanup.", "Cleaning up orphan processes")


WRITERS: dict[str, Callable[[JobLog, JobPlan, Step], None]] = {
    "Set up job": _set_up_job,
    plan.CHECKOUT: _checkout,
    plan.SETUP_ROCM: _setup_rocm,
    plan.PULL_IMAGE: _pull_image,
    plan.PUSH_IMAGE: _push_image,
    plan.DOWNLOAD_BUILD: _download_build,
    plan.TEST: _test,
    plan.UPLOAD: _upload,
    plan.TEARDOWN: _teardown,
    plan.BUILD_STEP: _build,
    plan.LINT_STEP: _lint,
    "Complete job": _complete_job,
}
