//! The manual, held to the program: its commands are taken from its pages and run.

mod checkout;
mod commands;
mod library;
mod page;
mod recipes;
mod references;
mod system;
