//! The neuron search.
