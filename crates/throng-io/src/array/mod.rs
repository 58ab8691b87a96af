//! Arrays on disk.
