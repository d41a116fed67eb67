"""Follows the operations of a torch or ONNX model, and finds the dense chain that they compute.

``tensors`` knows where each row's values lie in a tensor, so that the rest deals with one row as
a flat vector. ``values`` says what such a vector is, ``arithmetic`` and ``columns`` make new ones,
``activations`` names element-wise work by its numbers, and ``finish`` makes the model.
"""
