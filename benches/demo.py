"""The main job on simulated data: from a table to a small network, judged on new rows."""

import time

from sklearn.metrics import r2_score

import netsieve as ns


def main() -> None:
    X, y = ns.datasets.friedman(4000, random_state=0)
    X_new, y_new = ns.datasets.friedman(4000, random_state=1)
    print("Friedman's problem: the target needs x0, x1, x2, and one of the twins x3 and x4.\n")

    start = time.perf_counter()
    result = ns.shrink(X, y, random_state=0)
    print(f"{result}\n\nTrained and shrunk in {time.perf_counter() - start:.1f} s.")

    full = r2_score(y_new, result.full_network.predict(X_new))
    small = r2_score(y_new, result.predict(X_new))
    best = ns.datasets.friedman_performance(range(10))
    print(f"R² on new rows: full {full:.3f}, small {small:.3f}, best possible {best:.3f}.")


if __name__ == "__main__":
    main()
