//! The relations that describe a C program, in memory and as TSV.
