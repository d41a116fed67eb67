"""Draws docs/images/readme.png from a simulated pump with twelve sensors."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import netsieve as ns


def simulated_pump(rows=4000):
    """The power follows from flow, head, speed and viscosity. The other sensors repeat one of
    those, or have nothing to do with it."""
    rng = np.random.default_rng(0)
    flow, head, speed, viscosity, *unrelated = rng.uniform(0.5, 1.5, (9, rows))
    efficiency = 0.8 - 0.25 * (flow / speed - 1) ** 2 / (1 + (flow / speed - 1) ** 2)
    power = flow * head / efficiency + 0.25 * speed**3 + 0.7 * viscosity * speed

    def noisy(values):
        return values + rng.normal(0, 0.1, rows)

    X = pd.DataFrame(
        {
            "flow": flow,
            "valve": noisy(flow),
            "humidity": unrelated[0],
            "head": head,
            "tank level": unrelated[1],
            "voltage": unrelated[2],
            "speed": speed,
            "vibration": noisy(speed),
            "room temp": unrelated[3],
            "viscosity": viscosity,
            "oil temp": noisy(-viscosity),
            "run hours": unrelated[4],
        }
    )
    return X, noisy(power)


if __name__ == "__main__":
    result = ns.shrink(*simulated_pump(), random_state=0)
    figure, (left, right) = plt.subplots(
        1, 2, figsize=(11.5, 3.9), width_ratios=(2.3, 1), layout="constrained"
    )
    result.plot(left)
    result.path.plot(right, chosen=len(result.names))
    right.set_ylabel("R² on validation rows")
    figure.savefig(Path(__file__).parents[1] / "docs/images/readme.png", dpi=120)
    print(result)
