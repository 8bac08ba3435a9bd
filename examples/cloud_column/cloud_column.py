"""A warm-rain scheme in DaCe. Running this file saves its graph as cloud_column.sdfgz beside it.

DaCe 1.0.2 needs numpy<2 and networkx<3.6.
"""

import gzip
import json
from pathlib import Path

import dace
import numpy as np

K = dace.symbol("K")  # Levels, from the top down.
N = dace.symbol("N")  # Columns.


@dace.program
def cloud_column(
    temperature: dace.float64[K, N],
    humidity: dace.float64[K, N],
    mass: dace.float64[K, N],
    dt: dace.float64,
    surface_rain: dace.float64[N],
) -> None:
    """Vapour condenses, falls as rain and partly evaporates on its way down. All quantities are scaled to about 1."""
    saturation = 0.3 + temperature * (0.2 + 0.4 * temperature)
    condensed = np.maximum(humidity - saturation, 0.0) * dt / (1.0 + dt)
    dryness = np.maximum(1.0 - humidity / saturation, 0.0)
    layer = 0.5 + mass

    rain = np.empty((K + 1, N), dtype=np.float64)
    rain[0] = 0.0
    for k in range(K):
        rain[k + 1] = rain[k] * (1.0 - 0.5 * dryness[k]) + condensed[k] * layer[k]

    moistening = (rain[:-1] - rain[1:]) / layer
    humidity += moistening
    temperature -= 0.4 * moistening
    surface_rain[:] = rain[K]


def main() -> None:
    folder = Path(__file__).resolve().parent
    text = json.dumps(cloud_column.to_sdfg(simplify=True).to_json())
    # Source locations should not depend on where the files lie.
    for prefix in (Path(dace.__file__).resolve().parent.parent, folder):
        text = text.replace(f'"{prefix}/', '"')
    (folder / "cloud_column.sdfgz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
