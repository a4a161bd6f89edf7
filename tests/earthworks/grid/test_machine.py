from spadework.earthworks.grid.geometry import geometry
from spadework.earthworks.grid.machine import load_machine


def test_a_machine_file_gives_its_size_and_reach_in_tiles(tmp_path):
    (tmp_path / "m.yaml").write_text("kind: Wheeled\nlength: 4\nwidth: 2.5\nmove: 2\n")
    tables = geometry(load_machine(tmp_path / "m.yaml"), 0.5)
    assert tables.wheeled
    assert (tables.length, tables.width, tables.move) == (9, 5, 4)
    assert (tables.min_reach, tables.max_reach) == (6.5, 10.5)
