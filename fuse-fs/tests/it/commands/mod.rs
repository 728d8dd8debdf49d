//! The commands that need no mount and change no key.

mod authenticated;
mod create;
mod damage;
mod extpass;
mod fakeroot;
mod files;
mod fixtures;
mod foreign;
mod grow;
mod images;
mod interruptions;
mod mishaps;
mod passphrases;
mod repair;
mod rescue;
mod terminal;
mod threads;
mod usage;
