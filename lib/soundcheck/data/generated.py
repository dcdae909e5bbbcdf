"""Invented listeners with planted tastes, for the demo, the tests and the benchmarks."""

import itertools

import numpy as np

from soundcheck.data.events import Events

FIRST = """Amber Arctic Ashen Bitter Brass Broken Cobalt Copper Crimson Distant Dusty Électrique Faded Feral Gentle
Gilded Glass Hollow Indigo Iron Jade Lantern Lunar Marble Midnight Mossy Neon Northern Opal Paper Pastel Quiet Rusty
Saffron Salt Silver Slow Static Sunken Tidal Umber Velvet Violet Wandering Wax Winter Wooden Yellow"""
SECOND = """Anchors Antlers Arcade Attic Badgers Balloons Bicycles Cabinet Canaries Cartographers Choir Comets Cousins
Dynamo Embers Engines Ferries Foxgloves Gardeners Harbour Herons Kites Ladders Lighthouse Magpies Meadow Mirrors
Moths Observatory Orchard Otters Parade Pilots Postcards Quarry Radios Satellites Sextant Sparrows Telegram Thistles
Tramway Turbines Umbrellas Valley Walruses Weathervane Zeppelins"""
SCENES = 6  # each taste has this many smaller scenes, so that there is more to learn than the taste itself
OWN_SCENE, OWN_TASTE, SECOND_TASTE = 0.3, 0.3, 0.2  # shares of plays; the rest follow overall popularity


def generate(*, users: int, items: int, pairs: int, tastes: int, seed: int) -> Events:
    """About `pairs` distinct pairs over a long-tailed catalogue. Each user and each item has one main taste."""
    rng = np.random.RandomState(seed)  # NumPy keeps this stream fixed across versions, unlike Generator's
    scenes = tastes * SCENES
    item_scene, user_scene = rng.permutation(items) % scenes, rng.randint(scenes, size=users)
    second_taste = rng.randint(tastes, size=users)
    appeal = (np.arange(items) + 5.0) ** -0.85
    activity = rng.lognormal(0, 0.5, users)

    # Items sorted by scene make every scene and every taste one stretch of a cumulative table.
    by_scene = np.argsort(item_scene, kind="stable")
    cumulative = np.concatenate([[0], np.cumsum(appeal[by_scene])])
    edge = cumulative[np.searchsorted(item_scene[by_scene], np.arange(scenes + 1))]

    user = rng.choice(users, size=2 * pairs, p=activity / activity.sum())
    kind = np.searchsorted(np.cumsum([OWN_SCENE, OWN_TASTE, SECOND_TASTE]), rng.random_sample(len(user)))
    first = np.choose(kind, [user_scene[user], user_scene[user] // SCENES * SCENES, second_taste[user] * SCENES, 0])
    last = first + np.array([1, SCENES, SCENES, scenes])[kind]
    drawn = np.searchsorted(cumulative, rng.uniform(edge[first], edge[last]), side="right") - 1
    item = by_scene[np.minimum(drawn, items - 1)]

    kept = np.sort(np.unique(user.astype(np.int64) * items + item, return_index=True)[1])[:pairs]
    count = np.ceil(rng.lognormal(np.where(kind[kept] < 2, 3.0, 2.0), 1.0))
    user_numbers, user = np.unique(user[kept], return_inverse=True)
    item_numbers, item = np.unique(item[kept], return_inverse=True)
    names = _names(items, rng)
    return Events(
        user_ids=[f"listener-{n:06}" for n in user_numbers],
        item_ids=[f"artist-{n:06}" for n in item_numbers],
        item_names=[names[n] for n in item_numbers],
        user=user.astype(np.int32),
        item=item.astype(np.int32),
        count=count,
        tastes=(user_scene[user_numbers] // SCENES, item_scene[item_numbers] // SCENES),
    )


def _names(count: int, rng: np.random.RandomState) -> list[str]:
    pool = [" ".join(words) for words in itertools.product(FIRST.split(), SECOND.split())]
    order = rng.permutation(len(pool))
    return [pool[order[n % len(pool)]] + (f" {n // len(pool) + 1}" if n >= len(pool) else "") for n in range(count)]
