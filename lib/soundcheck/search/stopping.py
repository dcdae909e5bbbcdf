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


def ending(curve: Curve, bar: float | None, patience: int, smooth: bool = False) -> str | None:
    """Why to stop after the curve's last check, if there is a reason. `bar` is the best score of earlier batches.

    A `smooth` curve has too little noise to hide its trend, so its last checks are enough to go by.
    """
    first, (epoch, score) = curve[0][0], curve[-1]
    if epoch < (2 if smooth else patience) * first:
        return None
    scores, earlier = [past for _, past in curve], [past for at, past in curve if 2 * at <= epoch + 1]
    best = max(scores)
    no_gain = best <= max(earlier) * (1 + GAIN) or (smooth and max(scores[-2:]) < best)
    if no_gain and epoch >= patience * first:
        return LEVELLED
    rise = CHECKS_PER_DOUBLING * (score - scores[-2]) if smooth else score - earlier[-1]
    if bar is not None and max(best, score + OPTIMISM * rise) < bar:
        return PRUNED
    return CAPPED if epoch >= CAP * first else None
