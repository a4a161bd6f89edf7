import jax
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from spadework.tasks.driving.sim.car import (
    CARS,
    GRAVITY,
    Car,
    Motion,
    advance,
    axles,
    drive,
    engine_speed,
    turning_rates,
)  # fmt: skip
from spadework.tasks.driving.sim.control import Command
from spadework.tasks.driving.sim.observe import TICK

RACER, SALOON = (Car(*np.float32(CARS[kind])) for kind in ("racer", "saloon"))


@pytest.fixture(scope="module")
def commonroad():
    model = pytest.importorskip("vehiclemodels.vehicle_dynamics_st").vehicle_dynamics_st
    vehicle = pytest.importorskip("vehiclemodels.parameters_vehicle2").parameters_vehicle2()
    return lambda state, inputs: model(list(state), list(inputs), vehicle)


@jax.jit
def rates(state, push):
    now = Motion(*state)
    return turning_rates(SALOON, now, *axles(SALOON, now, push, linear=True), linear=True)


@jax.jit
def _run(car, first, commands):
    return jax.lax.scan(lambda now, c: (drive(car, now, Command(*c)),) * 2, first, commands)[1]


def run(car, speed, commands):
    """1,000 ticks."""
    first = Motion(*np.float32([0, 0, 0, speed, 0, 0, 0]))
    return jax.device_get(_run(car, first, np.broadcast_to(np.float32(commands), (1000, 3))))


def test_the_worked_state():
    found = rates(np.float32([0, 0, 0.05, 20, 0.3, 0.2, -0.01]), 1.0)
    assert found == pytest.approx((1.7384208137, 0.1977756651), rel=1e-5)


def test_rates_equal_commonroads_on_random_states(commonroad):
    rng = np.random.default_rng(0)
    for _ in range(300):
        state = rng.uniform([-99, -99, -0.5, 0.2, -3, -1, -0.2], [99, 99, 0.5, 50, 3, 1, 0.2])
        push = rng.uniform(-11, 1.5)
        expected = commonroad(state, (0, push))[5:]
        assert rates(np.float32(state), push) == pytest.approx(expected, rel=1e-4, abs=1e-3)


@pytest.mark.parametrize("linear", [True, False])
def test_manoeuvres_follow_commonroads(commonroad, linear):
    """Well inside the limit of grip, the sliding tyres must do so too. A tick's turn is about 0.004."""
    car, ticks = SALOON._replace(drag=np.float32(0)), np.arange(1, 301) * TICK

    @jax.jit
    def ours(speed, push, steering):
        def tick(now, angle):
            return (advance(car, now, angle, jax.nn.relu(push), jax.nn.relu(-push), linear),) * 2

        return jax.lax.scan(tick, Motion(0.0, 0.0, 0.0, speed, 0.0, 0.0, 0.0), steering)[1]

    for speed, push, amplitude in (0.0, 1.5, 0.1), (15.0, 0.0, 0.025), (25.0, -1.5, 0.008):

        def slope(t, state, push=push, amplitude=amplitude):
            return commonroad(state, (amplitude * np.cos(t), push))

        first = [0, 0, 0, speed, 0, 0, 0]
        x, y, _, v, heading, yaw_rate, slip = solve_ivp(slope, (0, 6), first, "LSODA", ticks, rtol=1e-8).y
        found = ours(speed, push, np.float32(amplitude * np.sin(ticks)))
        loose = 1 if linear else 3
        assert np.hypot(found.x - x, found.y - y).max() < 0.1 * loose
        assert found.speed == pytest.approx(v, abs=0.03 * loose)
        assert found.heading == pytest.approx(heading, abs=0.005 * loose)
        assert found.yaw_rate == pytest.approx(yaw_rate, abs=0.004 * loose)
        assert found.slip == pytest.approx(slip, abs=0.001 * loose)


@pytest.mark.parametrize("speed", [0.05, 0.5, 2, 10])
def test_the_yaw_rate_settles_at_v_delta_over_l(speed):
    motion = run(SALOON._replace(drag=np.float32(0)), speed, (0.02, 0, 0))
    expected = motion.speed[50:] * 0.02 * SALOON.lock / (SALOON.front + SALOON.rear)
    assert motion.yaw_rate[50:] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("car", [RACER, SALOON])
def test_pulling_away_on_full_lock_is_smooth(car):
    motion = run(car, 0, (1, 0.05, 0))
    assert motion.speed[-1] > 1
    assert motion.yaw_rate.min() >= 0
    assert np.abs(np.diff(motion.yaw_rate, 2)).max() < 0.01


def test_a_car_at_rest_stays_there():
    motion = run(RACER, 0, (1, 0.3, 1))
    assert not np.any([motion.x, motion.y, motion.heading, motion.speed])


def test_braking_stops_the_car_and_never_reverses_it():
    motion = run(RACER._replace(drag=np.float32(0)), 30, (0, 0, 1))
    assert motion.x[-1] == pytest.approx(30**2 / (2 * RACER.braking), abs=0.05)
    assert motion.speed[-1] == 0
    assert (np.diff(motion.x) >= 0).all()


def test_tyres_slide_so_a_hairpin_cannot_be_taken_flat_out():
    motion = run(RACER, 40, (1, 0, 0))
    turning = np.diff(np.unwrap(motion.heading + motion.slip)) / TICK * motion.speed[1:]
    assert 0.8 * RACER.grip * GRAVITY < turning.max() < RACER.rear_grip * RACER.grip * GRAVITY


@pytest.mark.parametrize("car", [RACER, SALOON])
def test_wild_steering_without_the_engine_never_adds_energy(car):
    rng = np.random.default_rng(1)
    for speed in 1, 10, 30, 50, 80:
        commands = rng.uniform([-1, 0, -2], [1, 0, 1], (40, 3)).clip([-1, 0, 0]).repeat(25, 0)
        motion = run(car, speed, commands)
        energy = car.mass * motion.speed**2 + car.inertia * motion.yaw_rate**2
        assert energy.max() <= car.mass * speed**2 * 1.001
        assert np.diff(energy).max() < 0.005 * energy[0]


def test_steering_follows_at_its_rate_up_to_its_lock():
    steering = run(SALOON, 0, (-1, 0, 0)).steering
    assert steering[[0, 49, -1]] == pytest.approx([-0.008, -0.4, -1.066], rel=1e-4)


def test_the_engine_follows_the_gears():
    speeds = np.float32([0, 49, 51, 180]) / 3.6
    expected = [94, 49 / 3.6 / 0.33 * 13.5, 51 / 3.6 / 0.33 * 8.55, 50 / 0.33 * 3.465]
    assert engine_speed(RACER, speeds) == pytest.approx(expected, rel=1e-5)
