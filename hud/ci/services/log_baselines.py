"""What each lane prints when it passes, so that the scorer does not take those lines for the error."""

from django.db import transaction

from hud.ci.models import LaneBaseline
from hud.ci.models.packing import pack_ids, unpack_ids

MAX_FINGERPRINTS = 50_000


def baseline_of(lane_id: int) -> frozenset[int]:
    """Return the fingerprints of the alarming lines that the lane prints when it passes."""
    packed = LaneBaseline.objects.filter(lane_id=lane_id).values_list("packed_fingerprints", flat=True).first()
    return frozenset(unpack_ids(packed)) if packed else frozenset()


def extend_baseline(lane_id: int, fingerprints: frozenset[int]) -> bool:
    """Add fingerprints to the lane's baseline, and return whether it changed.

    A full one starts again, which also drops lines that are no longer printed.
    """
    if fingerprints <= baseline_of(lane_id):
        return False
    with transaction.atomic():
        LaneBaseline.objects.get_or_create(lane_id=lane_id, defaults={"packed_fingerprints": pack_ids([])})
        row = LaneBaseline.objects.select_for_update().get(lane_id=lane_id)
        merged = fingerprints.union(unpack_ids(row.packed_fingerprints))
        row.packed_fingerprints = pack_ids(sorted(merged if len(merged) <= MAX_FINGERPRINTS else fingerprints))
        row.save()
    return True
