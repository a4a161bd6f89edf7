"""The weights of the search. They steer it, and cannot make a plan break a rule.

Costs are in digs, and areas in sectors. Halos are the work grown by about 1, 3, 5, 9, 14 and 22 tiles for
the default machine; `pile` and `room` have a seventh entry, for the whole site.
"""

from typing import Any

import numpy as np

Weights = dict[str, Any]

# For trenches, small pits and piles. `OPEN` and `WIDE` were fitted by CMA-ES on generated sites.
OPEN: Weights = {
    "travel": 0.8,  # per move; the user's travel_weight takes its place
    "action": 0.02,  # per action
    # The estimate.
    "unfinished": 1.34,  # for any work at all
    "area": 0.0417,  # per sector of work
    # per sector of each halo, which makes scraps and ragged edges dear
    "halo": (0.124, 0.627, 0.138, 0.0325, 0.0773, 0.136),
    # for work out of reach from outside the pit, then for dug ground in each of its halos
    "inland": (1, 0.1, 0.1, 0.1, 0.1, 0.1),
    "depth": 0.5,  # more for each layer further in
    "span": 9.83,  # for the drive from one end of the work to the other
    "approach": 4.33,  # for the drive to the nearer end
    "slack": 0.67,  # the share of the reach that needs no driving
    "pile": (0.358, 3.42, 0.396, 0.0315, 0.191, 0.016, 0.0588),  # per sector of piles in each halo
    # for soil left, as the room for it in each halo runs short
    "room": (0.0, 0.0, 0.0, 0.0, 0.641, 1.41, 0.823),
    "misplaced": 0.201,  # per sector of piles that cannot stay
    "haul": 1.5,  # per sector of soil and throw of the arm to where it may stay
    # Trouble, which takes a search of where the machine can drive.
    "deep": (2.92, 0.811),  # work reached only from ground to dig: its area, its spread
    "deeper": 1.25,  # the same, by a wide margin
    "awkward": (0.0796, 0.688),  # work with no such station that has room for spoil: area, spread
    "relayed": (2.17, 2),  # work with no station that has room: area, distance
    "buried": 27.4,  # work that no dig can take before a pile is lifted
    "in_the_way": 0.3,  # piles near that
    "cut_off": 1.75,  # work that piles or the pit keep the machine from
    "shut_in": 3.49,  # no way out until piles are moved
    "lost": 100,  # work that the pit alone cuts off
    # Which children are tried.
    "rough": 0.661,  # shortlist: what a dig takes
    "rim": 3.47,  # more at the edge of the work
    "urgent": 0.459,  # more for awkward work
    "inland_first": 1.0,  # more inland
    "deep_first": 0.5,  # more for each layer
    "dump": 0.422,  # shortlist: the price of piles
    "relief": 0.4,  # the share of being stuck that a lift is hoped to cure
    "crowded": 0.499,  # piles that may stay are lifted once soil left over room is above this
    "lifts": 0.3,  # the share of a node's children kept for lifts
    "horizon": 2,  # moves that are always looked at
    "lead": 0,  # layers that digging may run ahead of the work inland; 0 for any
    "idle": 2,  # lifts in a row that may bring no progress
    "progress": 0.3,  # the least that counts as progress
    "noise": 0.0,  # added at random to ranks
    "seed": 0,  # of that noise
}

# For pits too wide to dig from outside.
WIDE = OPEN | {
    "unfinished": 0.755,
    "area": 0.268,
    "halo": (0.193, 0.751, 0.266, 0.425, 0.0676, 0.0548),
    "inland": (0.812, 0.0527, 0.195, 0.0427, 0.213, 0.0737),
    "depth": 1.16,
    "span": 1.76,
    "approach": 2.08,
    "slack": 0.825,
    "pile": (1.05, 0.296, 1.25, 0.412, 0.0896, 0.0253, 0.03),
    "room": (0.0, 0.0, 0.0, 0.0, 0.347, 1.02, 0.702),
    "haul": 6.02,
    "deep": (1.44, 0.242),
    "deeper": 1.05,
    "awkward": (0.178, 0.48),
    "relayed": (5.72, 3.1),
    "buried": 1.71,
    "in_the_way": 0.647,
    "cut_off": 3.05,
    "rough": 0.234,
    "rim": 0.55,
    "urgent": 1.89,
    "inland_first": 0.602,
    "deep_first": 0.539,
    "dump": 0.388,
    "relief": 0.285,
    "crowded": 1.07,
    "lifts": 0.152,
    "lead": 3,
}

# For pits whose soil must be moved twice: dig from the middle outwards, and keep pushing the spoil back.
CRAMPED = WIDE | {
    "unfinished": 0.578,
    "area": 3,
    "halo": (2, 2, 0.5, 0.1, 0.05, 0.05),
    "inland": (3, 0, 0, 0, 0, 0),
    "depth": 3,
    "span": 2,
    "approach": 2,
    "slack": 0.879,
    "pile": (0.5, 0.3, 0.3, 0.5, 0.7, 0.7, 0.02),
    "room": (0.0, 0.0, 0.0, 0.0, 0.491, 0.65, 1.07),
    "haul": 4,
    "deep": (0.5, 0.3),
    "deeper": 0.3,
    "awkward": (0.153, 0.459),
    "relayed": (1, 1),
    "buried": 3,
    "cut_off": 1.75,
    "shut_in": 15,
    "lost": 300,
    "rough": 2.5,
    "rim": 0.989,
    "urgent": 0.813,
    "inland_first": 1,
    "deep_first": 1,
    "dump": 2,
    "relief": 0.7,
    "crowded": 0,
    "lifts": 0.4,
    "horizon": 3,
    "lead": 2,
    "progress": 0.7,
}

_RECORD = np.dtype([(name, np.float64, np.shape(value)) for name, value in OPEN.items()])


def record(weights: Weights) -> np.void:
    return np.array([tuple(weights[name] for name in OPEN)], _RECORD)[0]
