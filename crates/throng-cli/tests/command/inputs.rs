//! The files that the command reads.
