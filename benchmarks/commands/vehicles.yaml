cases:
  - name: "`eval quadrotor-hover`"
    sizes: 1,000 and 10,000 flights
    small: spadework eval quadrotor-hover
    large: spadework eval quadrotor-hover --episodes 10000
  - name: "`render quadrotor-obstacles`"
    sizes: one flight
    small: spadework render quadrotor-obstacles -o $OUT.mp4
  - name: "`eval driving`"
    sizes: 100 and 1,000 laps
    small: spadework eval driving
    large: spadework eval driving --episodes 1000
  - name: Reading a track
    sizes: 1,000 and 10,000 points
    small: python track.py 1000.csv
    large: python track.py 10000.csv
setup:
  - |
    python -c "
    import numpy as np
    for n in 1000, 10000:
        ring = 0.7 * n * np.exp(2j * np.pi * np.arange(n) / n)
        np.savetxt(f'{n}.csv', [(z.real, z.imag, 6, 6) for z in ring], '%.3f', ',')"
  - echo "import sys, spadework; spadework.make('driving', track=sys.argv[1]).params" > track.py
