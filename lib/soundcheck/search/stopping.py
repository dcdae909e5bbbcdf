"""Early stopping, by the harness: the model trains an epoch at a time, and never sees search-test."""

from collections.abc import Iterator

CHECKS_PER_DOUBLING = 3
CAP = 1024  # times a model's first check
GAIN = 0.002  # a smaller rise, as a share of the score, is no reason to go on
OPTIMISM = 2  # a trial is hopeless if this many more doublings as good as its last would leave it behind
LEVELLED, PRUNED, CAPPED = "levelled", "pruned", "capped"
Curve = list[tuple[int, float]]  # epochs and scores


def checks(first: int) -> Iterator[int]:
    """Geometrically spaced epochs: BPR gains slowly for thousands of them, and Mult-VAE may peak within ten."""
    epoch, step = 0, 0
    while epoch < CAP * first:
        if (later := round(first * 2 ** (step / CHECKS_PER_DOUBLING))) > epoch:
            yield (epoch := later)
        step += 1


def ending(curve: Curve, bar: float | None, patience: int) -> str | None:
    """Why to stop after the curve's last check, if there is a reason. `bar` is the best score of earlier batches."""
    first, (epoch, score) = curve[0][0], curve[-1]
    if epoch < patience * first:
        return None
    earlier = [past for at, past in curve if 2 * at <= epoch + 1]
    best = max(past for _, past in curve)
    if best <= max(earlier) * (1 + GAIN):
        return LEVELLED  # a doubling with no gain
    if bar is not None and max(best, score + OPTIMISM * (score - earlier[-1])) < bar:
        return PRUNED
    return CAPPED if epoch >= CAP * first else None
