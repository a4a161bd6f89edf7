# A house on ground that falls about 5% to the south. Lengths are metres; docs/jobs.md explains every key.
title: {name: A house on a slope, ref: J001, rev: A}
drawing: {file: plot.dxf}
ground: {file: survey.csv}
soil: {type: clay}
site:
  boundary: BOUNDARY
  obstacles: [NEIGHBOUR, TREE]
  no_spoil: DRIVE
  utilities: GAS
  gate: [22.5, 0]
work:
  - {name: Footings, trench: FOOTINGS, width: 0.6, depth: 1.0, sides: vertical}
  - {name: Drain, trench: DRAIN, width: 0.45, depth: [0.6, 1.0], sides: vertical}
  - {name: Soakaway, pit: SOAKAWAY, depth: 1.8, sides: shored}
plant: {excavators: [8t]}
spoil: {to: stockpile, area: STOCKPILE}
dumpers: {count: 1, payload: 6, body: 3, length: 4.4, width: 2.2}
rates: {currency: GBP, excavator_day: 420, dumper_day: 140, delivery: 300}    # examples, not prices
