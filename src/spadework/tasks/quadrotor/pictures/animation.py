"""Flights side by side, as a film."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image

from spadework.core.film import write_film
from spadework.core.task import Episode
from spadework.tasks.quadrotor.airframe import Airframe
from spadework.tasks.quadrotor.pictures.scene import SKY, Scene
from spadework.tasks.quadrotor.sim.state import RATE, Params

FRAMES = 25  # a second
MAX_FRAMES = 750  # a longer flight is sped up


def animate(
    episodes: Sequence[Episode],
    airframe: Airframe,
    params: Params,
    holds: bool,
    path: Path,
    grid: tuple[int, int],
) -> None:
    rows, cols = grid
    width = min(840, 1440 // max(grid) // 6 * 6)
    height = width * 2 // 3
    scenes = [Scene(episode, airframe, params, holds, (width, height)) for episode in episodes]
    last = max(scene.length for scene in scenes) - 1
    stride = max(RATE // FRAMES, -(-last // MAX_FRAMES))

    def frames() -> Iterator[Image.Image]:
        sheet = Image.new("RGB", (cols * width, rows * height), SKY)
        for time in range(0, last + stride, stride):
            for number, scene in enumerate(scenes):
                if time < scene.length - 1 + stride:
                    sheet.paste(scene.frame(time), (number % cols * width, number // cols * height))
            yield sheet.copy()

    # A GIF's colours come from all through a flight, since the first frame lacks its trail and goals.
    samples = Image.new("RGB", (4 * width, height))
    for side, time in enumerate(scenes[0].length * third // 3 for third in range(4)):
        samples.paste(scenes[0].frame(time), (side * width, 0))
    table = bytes(samples.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=1).getpalette() or [])
    write_film(frames(), path, FRAMES, [f"#{table[i : i + 3].hex()}" for i in range(0, len(table), 3)])
