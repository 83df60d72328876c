//! The evaluator, its strategies and its back ends.
