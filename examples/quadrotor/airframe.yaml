# A 5-inch racing frame with a camera: spadework train quadrotor-hover --set airframe=THIS_FILE
# SI units. The body's x is forward, y left and z up, from the centre of mass. The figures are illustrative.
mass: 0.75
inertia: [0.0025, 0.0021, 0.0043]
rotors: [[0.08, -0.09], [-0.08, 0.09], [0.08, 0.09], [-0.08, -0.09]]
spins: [-1, -1, 1, 1]
thrust_coefficient: 1.5e-6
torque_coefficient: 2.2e-8
max_speed: 2000
lag: 0.03
rotor_drag: [6.0e-5, 0]
frame_drag: [0.01, 0.01, 0.02]
