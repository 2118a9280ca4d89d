"""Fills an empty PostgreSQL database with 90 simulated days of PyTorch's ROCm CI, as the repository simulated/scale.

    createdb full && python benchmarks/scale_fill.py postgres://127.0.0.1/full /tmp/full
    DATABASE_URL=postgres://127.0.0.1/full HUD_DATA_DIR=/tmp/full hud serve --no-worker

At full size that is 150,000 jobs, of which 6,000 carry 100 million results for 300,000 tests. `--share 0.1` has a tenth
of the commits, pull requests, jobs, tests, results and failures, over the same 90 days. Only facts are written
directly. Verdicts, incidents and rollups come from the product's workers, as after `hud reanalyze`.
"""

import argparse
import sys
import time
from pathlib import Path

from scratch import peak_memory, start_django

NAME = "simulated/scale"
LOG_BYTES = 20 * 2**20
USAGE_SAMPLES = 1000


def analyze() -> None:
    """Vacuum and analyze the database, as autovacuum would have by now."""
    from django.db import connection

    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("database", metavar="URL")
    parser.add_argument("folder", type=Path, help="the data folder")
    parser.add_argument("--share", type=float, default=1, help="of the full size; default: %(default)s")
    parser.add_argument("--days", type=int, default=90)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["facts", "conclusions"], help="default: one after the other")
    options = parser.parse_args()
    start_django(options.folder, DATABASE_URL=options.database)
    from hud.core.models import Repository
    from tests.support.scale.fill import conclude, write_extras, write_facts

    began = time.monotonic()
    repository = Repository.objects.filter(slug=NAME).first()
    if options.only != "conclusions":
        if repository:
            sys.exit(f"The database holds {NAME} already. Give an empty one.")
        repository = write_facts(options.share, options.days, options.seed, NAME)
        analyze()
        write_extras(repository, options.folder, LOG_BYTES, USAGE_SAMPLES)
        print(f"facts: {time.monotonic() - began:.0f} s, {time.process_time():.0f} s of CPU", flush=True)
    if options.only != "facts":
        if not repository:
            sys.exit(f"The database does not hold {NAME}. Write the facts first.")
        began = time.monotonic()
        seconds = conclude(repository)
        kinds = ", ".join(f"{kind} {spent:.0f} s" for kind, spent in seconds.most_common() if spent >= 0.5)
        print(f"conclusions: {time.monotonic() - began:.0f} s (CPU: {kinds}), peak {peak_memory():.0f} MB")
        analyze()


if __name__ == "__main__":
    main()
