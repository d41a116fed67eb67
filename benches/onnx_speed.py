"""Time in onnxruntime of our ONNX exports, beside torch's export of the same network.

python benches/onnx_speed.py
"""

import time
import warnings

import numpy as np
import onnxruntime
import pandas as pd
import torch

import netsieve as ns

ROUNDS = 15
BATCHES = {1: 200, 10_000: 2}  # rows, and calls in a round
# The inputs, hidden layers and activation, and how the network takes its inputs.
CASES = [
    (5, (8,), "tanh", "unclipped"),
    (5, (8,), "tanh", "clipped"),
    (20, (64, 32), "relu", "unclipped"),
    (20, (64, 32), "relu", "clipped"),
    (20, (64, 32), "gelu", "clipped"),
    (20, (64, 32), "relu", "filled"),
    (100, (128, 64), "silu", "clipped"),
]


def fitted(inputs, hidden, activation, kind):
    X = np.random.default_rng(0).normal(3, 2, (200, inputs))
    options = {"extrapolate": kind == "unclipped", "max_iter": 2, "random_state": 0}
    model = ns.MLPRegressor(hidden, activation, **options)
    return model.fit(pd.DataFrame(X) if kind == "filled" else X, X[:, 0]).network_


def torch_export(network):
    example = (torch.zeros(2, len(network.input_names)),)
    program = torch.onnx.export(
        network.to_torch().float(),
        example,
        input_names=["X"],
        dynamic_shapes=({0: "rows"},),
        verbose=False,
    )
    return program.model_proto


def session_of(proto):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(proto.SerializeToString(), options)


def seconds(sessions, X, calls):
    """Each session's median time for a call. They take turns, so that all meet the same noise."""
    times = np.empty((ROUNDS, len(sessions)))
    for at in np.ndindex(times.shape):
        start = time.perf_counter()
        for _ in range(calls):
            sessions[at[1]].run(None, {"X": X})
        times[at] = (time.perf_counter() - start) / calls
    return np.median(times, axis=0)


def main():
    warnings.simplefilter("ignore")
    print("| Network | Inputs | Rows | torch's, µs | float32, ratio | float64, ratio |")
    print("|---|---|---|---|---|---|")
    for inputs, hidden, activation, kind in CASES:
        network = fitted(inputs, hidden, activation, kind)
        protos = torch_export(network), network.to_onnx(dtype="float32"), network.to_onnx()
        sessions, shape = list(map(session_of, protos)), "-".join(map(str, (inputs, *hidden, 1)))
        for rows, calls in BATCHES.items():
            X = np.random.default_rng(1).normal(3, 3, (rows, inputs)).astype(np.float32)
            for session in sessions:
                (outputs,) = session.run(None, {"X": X})
                np.testing.assert_allclose(outputs[:, 0], network.predict(X), 0, 1e-4)
            theirs, single, double = seconds(sessions, X, calls)
            figures = f"{theirs * 1e6:,.0f} | {single / theirs:.2f} | {double / theirs:.1f}"
            print(f"| {shape} {activation} | {kind} | {rows:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
