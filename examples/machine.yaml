# A 14-tonne excavator, for `spadework plan DRAWING --machine examples/machine.yaml`. Lengths are in metres.
kind: tracked    # or wheeled
length: 4.8      # over the tracks and counterweight
width: 2.6
move: 2.75       # the length of one move
min_reach: 4.0   # from the centre of the machine
max_reach: 8.0
