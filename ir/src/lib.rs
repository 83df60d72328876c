//! The typed SSA form of a C program.
