"""The log of a job that builds a Docker image and pushes it."""

from datetime import datetime

from hud.simulator.formats.job_log import DEFAULT_START, JobLog


def image_build_log(name: str, tag: str, wheel: str = "", error: str = "", start: datetime = DEFAULT_START) -> bytes:
    """Return the log of a job that builds and pushes the image `name:tag`.

    With an `error`, the build fails and nothing is pushed.
    """
    log = JobLog(start)
    if wheel:
        log.run("python3 find_wheel.py")
        log.write(f"Latest torch wheel: {wheel}")
    log.run('IMAGE_TAG="$(./make_tag.sh)"\necho "Generated image tag: ${IMAGE_TAG}"')
    log.write(f"Generated image tag: {tag}")
    log.run(f'IMAGE="{name}:{tag}"\ndocker build --tag "${{IMAGE}}" .')
    log.write("#3 [1/4] FROM docker.io/library/ubuntu:24.04", '#7 [4/4] RUN python -c "import torch"')
    log.wait(900)
    if error:
        log.write(f"#7 1.204 {error}", "ERROR: failed to solve: process did not complete successfully: exit code: 1")
        log.exit()
    else:
        log.write("#8 exporting to image", f"#8 naming to {name}:{tag} done")
        log.run(f"docker push {name}:{tag}")
        log.write(f"The push refers to repository [{name}]", f"{tag}: digest: sha256:{'5e' * 32} size: 2841")
    log.write("Cleaning up orphan processes")
    return log.to_bytes()
