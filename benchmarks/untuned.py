"""Real feedstocks that no test builds and nothing was profiled on. Keep it so, or their figures mean less."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests/feedstocks"))
from real_feedstocks import Feedstock

UNTUNED = (
    Feedstock(
        name="contourpy",
        edited="src/util.cpp",
        build_system="Meson",
        package=(
            "contourpy-1.4.0-py312h9be0db6_1.conda",
            "6e25d853d433ab890e03a47db92c5d1651bdfa7b37527bb343706404fde7c010",
        ),
        sdist=("contourpy-1.4.0.tar.gz", "20156f5a1ac4f8ce02656e39a61e82164a3d359796dc8026f75b062783d500e1"),
    ),
    Feedstock(
        name="lz4",
        edited="lz4/block/_block.c",
        build_system="setuptools",
        package=(
            "lz4-4.4.5-py312hc6a72db_2.conda",
            "3e840f3334eb0b73056c037d7e885c84dc6f1dd77d7130ac51fd51aa1fb33d88",
        ),
        sdist=("lz4-4.4.5.tar.gz", "5f0b9e53c1e82e88c10d7c180069363980136b9d7a8306c4dca4f760d60c39f0"),
    ),
)
