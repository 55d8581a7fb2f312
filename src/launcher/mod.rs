//! What Proctor knows of the programs that start other programs.

pub mod mpi;
pub mod slurm;
pub mod valgrind;

mod variables;

pub use variables::owns_variable;
