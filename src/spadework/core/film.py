"""Writing frames as a GIF or an MP4, one at a time, so that memory does not grow with their number."""

import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import chain, product
from pathlib import Path

import numpy as np
from PIL import GifImagePlugin, Image, ImageColor

from spadework.core.errors import SpadeworkError
from spadework.core.files import atomic

HOLD = 2  # seconds for which the last frame stays
_UNCHANGED = 255  # the transparent index: the frame before shows through


def write_film(frames: Iterable[Image.Image], path: Path, rate: int, colours: Sequence[str] = ()) -> None:
    """RGB frames of one size, as a GIF or an MP4 by the path's suffix.

    A GIF has `colours`, or by default those of its first frame and a few of every hue.
    """
    frames = iter(frames)
    first = next(frames)
    with atomic(path) as partial:
        if path.suffix.lower() == ".gif":
            write_gif(chain([first], frames), partial, rate, colours or _colours(first))
        else:
            write_mp4(chain([first], frames), partial, rate, first.size)


def write_gif(frames: Iterable[Image.Image], path: Path, rate: int, colours: Sequence[str]) -> None:
    """A looping GIF in at most 255 `colours`. Each frame holds only the pixels that changed."""
    table = b"".join(bytes(ImageColor.getrgb(colour)) for colour in colours)
    swatches = Image.new("P", (1, 1))
    swatches.putpalette(table)
    shown = None
    with path.open("wb") as file:
        for frame in frames:
            indexed = frame.quantize(palette=swatches, dither=Image.Dither.NONE)
            pixels = np.asarray(indexed)
            if shown is None:
                indexed.putpalette(table.ljust(3 * 256, b"\0"))
                file.writelines(GifImagePlugin.getheader(indexed, info={"loop": 0})[0])
                shown = np.full_like(pixels, _UNCHANGED)
            file.write(_gif_frame(pixels, shown, 1000 // rate))
            shown = pixels
        if shown is not None:
            file.write(_gif_frame(shown, shown, 1000 * HOLD) + b";")


def write_mp4(frames: Iterable[Image.Image], path: Path, rate: int, size: tuple[int, int]) -> None:
    """H.264 that browsers and slide programs play."""
    import imageio_ffmpeg

    # Otherwise the encoder starts by a plain fork, which can deadlock once JAX has started its threads.
    os.environ.setdefault("IMAGEIO_FFMPEG_NO_PREVENT_SIGINT", "1")
    options = ["-preset", "superfast", "-crf", "20", "-movflags", "+faststart", "-f", "mp4"]
    options += ["-vf", f"tpad=stop_mode=clone:stop_duration={HOLD}"]
    writer = imageio_ffmpeg.write_frames(
        str(path), size, fps=rate, codec="libx264", quality=None, macro_block_size=2, output_params=options
    )
    path.touch()  # a folder that cannot be written to is named now, not by ffmpeg
    try:
        with closing(writer):
            writer.send(None)
            for frame in frames:
                writer.send(frame.tobytes())
    except (OSError, RuntimeError) as error:
        raise SpadeworkError(f"ffmpeg could not write the MP4: {str(error).splitlines()[0]}") from None


def _colours(frame: Image.Image) -> list[str]:
    own = np.reshape(frame.quantize(_UNCHANGED - 4**3).getpalette() or [], (-1, 3)).tolist()
    return ["#" + bytes(colour).hex() for colour in (*own, *product((0, 85, 170, 255), repeat=3))]


def _gif_frame(pixels: np.ndarray, shown: np.ndarray, milliseconds: int) -> bytes:
    changed = pixels != shown
    rows, cols = (np.flatnonzero(changed.any(axis=axis)).tolist() or [0] for axis in (1, 0))
    box = slice(rows[0], rows[-1] + 1), slice(cols[0], cols[-1] + 1)
    patch = Image.fromarray(np.where(changed[box], pixels[box], np.uint8(_UNCHANGED)))
    chunks = GifImagePlugin.getdata(
        patch, (cols[0], rows[0]), duration=milliseconds, transparency=_UNCHANGED, disposal=1
    )
    data = b"".join(chunks)
    chunks.clear()  # Pillow keeps this list alive until the next garbage collection
    return data
