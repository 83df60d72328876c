//! C text to the IR.
