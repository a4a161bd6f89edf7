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
    "unfinished": 0.823,  # for any work at all
    "area": 0.147,  # per sector of work
    # per sector of each halo, which makes scraps and ragged edges dear
    "halo": (0.225, 0.492, 0.0897, 0.0411, 0.0535, 0.194),
    # for work out of reach from outside the pit, then for dug ground in each of its halos
    "inland": (1, 0.1, 0.1, 0.1, 0.1, 0.1),
    "depth": 0.5,  # more for each layer further in
    "span": 7.14,  # for the drive from one end of the work to the other
    "approach": 3.3,  # for the drive to the nearer end
    "slack": 0.727,  # the share of the reach that needs no driving
    "pile": (0.291, 0.814, 0.692, 0.163, 0.104, 0.033, 0.0244),  # per sector of piles in each halo
    # for soil left, as the room for it in each halo runs short
    "room": (0.0, 0.0, 0.0, 0.0, 0.433, 1.86, 1.1),
    "misplaced": 0.201,  # per sector of piles that cannot stay
    "haul": 1.5,  # per sector of soil and throw of the arm to where it may stay
    # Trouble, which takes a search of where the machine can drive.
    "deep": (2.92, 0.811),  # work reached only from ground to dig: its area, its spread
    "deeper": 1.25,  # the same, by a wide margin
    "awkward": (0.0918, 0.48),  # work with no such station that has room for spoil: area, spread
    "relayed": (2.17, 2),  # work with no station that has room: area, distance
    "buried": 8.5,  # work that no dig can take before a pile is lifted
    "in_the_way": 0.3,  # piles near that
    "cut_off": 1.75,  # work that piles or the pit keep the machine from
    "shut_in": 3.49,  # no way out until piles are moved
    "lost": 100,  # work that the pit alone cuts off
    # Which children are tried.
    "rough": 0.672,  # shortlist: what a dig takes
    "rim": 2.37,  # more at the edge of the work
    "urgent": 0.513,  # more for awkward work
    "inland_first": 1.0,  # more inland
    "deep_first": 0.5,  # more for each layer
    "dump": 0.81,  # shortlist: the price of piles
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
    "unfinished": 0.526,
    "area": 0.266,
    "halo": (0.21, 1.15, 0.297, 0.159, 0.0358, 0.0985),
    "inland": (1.18, 0.0943, 0.0823, 0.0849, 0.118, 0.0701),
    "depth": 0.562,
    "span": 3.0,
    "approach": 2.71,
    "slack": 0.837,
    "pile": (0.52, 0.207, 1.05, 0.53, 0.108, 0.0272, 0.0181),
    "room": (0.0, 0.0, 0.0, 0.0, 0.34, 0.998, 1.25),
    "haul": 2.58,
    "deep": (1.48, 0.471),
    "deeper": 1.68,
    "awkward": (0.0961, 0.641),
    "relayed": (3.85, 4.52),
    "buried": 3.53,
    "in_the_way": 0.449,
    "cut_off": 3.08,
    "rough": 0.556,
    "rim": 0.527,
    "urgent": 1.05,
    "inland_first": 0.601,
    "deep_first": 0.592,
    "relief": 0.373,
    "crowded": 0.666,
    "lifts": 0.169,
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
